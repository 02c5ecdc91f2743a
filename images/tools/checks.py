"""Usage: checks.py AUTH_URL USER KEY PREFIX [--s3]   Prints each check's outcome, as JSON.

Each uses a feature of Swift as a client would, in containers of its own, and compares what comes back.
"""

import hashlib
import io
import json
import logging
import random
import re
import sys
import tarfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import requests
from swiftclient.client import ClientException, Connection
from swiftclient.utils import generate_temp_url

TIMEOUT_S = 60
# More than one of the erasure code's 1 MB segments, and no multiple of anything.
DATA = random.Random(0).randbytes(2_500_003)
S3_PART = 5 * 2**20


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what} was {found!r:.60}, not {wanted!r:.60}")


class Client:
    def __init__(self, auth_url: str, user: str, key: str, prefix: str) -> None:
        self.swift: Any = Connection(auth_url, user, key, retries=0, timeout=TIMEOUT_S)
        self.root = "http://" + urlsplit(auth_url).netloc
        self._user, self._key = user, key
        self._prefix = f"{prefix}-{uuid.uuid4().hex[:8]}"

    def name(self) -> str:
        return f"{self._prefix}-{uuid.uuid4().hex[:8]}"

    def container(self, headers: dict[str, str] | None = None) -> str:
        self.swift.put_container(name := self.name(), headers)
        return name

    def read(self, container: str, name: str, span: str = "") -> bytes:
        return bytes(
            self.swift.get_object(container, name, headers={"Range": f"bytes={span}"} if span else {})[1]
        )

    def listing(self, container: str) -> list[str]:
        return [entry["name"] for entry in self.swift.get_container(container)[1]]

    def send(self, method: str, path: str, body: bytes) -> Any:
        headers = {
            "X-Auth-Token": self.swift.token,
            "Accept": "application/json",
            "Content-Type": "text/plain",
        }
        return requests.request(
            method, self.swift.url + path, data=body, headers=headers, timeout=TIMEOUT_S
        ).json()

    def s3(self, key: str = "") -> Any:
        # Imported late, so that the other checks run without it.
        import boto3

        config = boto3.session.Config(
            s3={"addressing_style": "path"},
            retries={"total_max_attempts": 1},
            # Swift of this age knows nothing of the checksum trailers that boto3 now sends.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        credentials = {"aws_access_key_id": self._user, "aws_secret_access_key": key or self._key}
        return boto3.client("s3", "us-east-1", endpoint_url=self.root, config=config, **credentials)

    @contextmanager
    def tidy(self) -> Iterator[None]:
        yield
        with suppress(ClientException, OSError):
            # In two rounds, since deleting a versioned object restores an older one.
            for entry in self.swift.get_account(prefix=self._prefix)[1] * 2:
                with suppress(ClientException):
                    for name in self.listing(entry["name"]):
                        self.swift.delete_object(entry["name"], name)
                    self.swift.delete_container(entry["name"])


def objects(client: Client) -> None:
    container, name = client.container(), "snow ☃/é"
    etag = client.swift.put_object(container, name, DATA, headers={"X-Object-Meta-Colour": "grün"})
    expect("the ETag", etag, hashlib.md5(DATA).hexdigest())
    expect("the body", client.read(container, name), DATA)
    expect("a range", client.read(container, name, "5-99"), DATA[5:100])
    expect("the metadata", client.swift.head_object(container, name)["x-object-meta-colour"], "grün")
    expect("the listing", client.listing(container), [name])
    client.swift.delete_object(container, name)
    expect("the listing after a delete", client.listing(container), [])


def _segments(client: Client, container: str) -> list[dict[str, object]]:
    parts = {f"part/{n}": part for n, part in enumerate([DATA[: 2**20], DATA[2**20 :]])}
    return [
        {
            "path": f"/{container}/{name}",
            "etag": client.swift.put_object(container, name, part),
            "size_bytes": len(part),
        }
        for name, part in parts.items()
    ]


def static_large_objects(client: Client) -> None:
    manifest = json.dumps(_segments(client, container := client.container()))
    client.swift.put_object(container, "whole", manifest, query_string="multipart-manifest=put")
    expect("the body", client.read(container, "whole"), DATA)
    expect(
        "a range over two segments", client.read(container, "whole", "1048000-1048999"), DATA[1048000:1049000]
    )


def dynamic_large_objects(client: Client) -> None:
    _segments(client, container := client.container())
    client.swift.put_object(container, "whole", b"", headers={"X-Object-Manifest": f"{container}/part/"})
    expect("the body", client.read(container, "whole"), DATA)


def temporary_urls(client: Client) -> None:
    container = client.container({"X-Container-Meta-Temp-URL-Key": "right"})
    client.swift.put_object(container, "o", DATA)
    path = f"{urlsplit(client.swift.url).path}/{container}/o"
    right, wrong = (
        requests.get(client.root + generate_temp_url(path, 600, key, "GET", digest="sha1"), timeout=TIMEOUT_S)
        for key in ("right", "wrong")
    )
    expect("the body", right.content, DATA)
    expect("the status with a wrong key", wrong.status_code, 401)


def bulk(client: Client) -> None:
    container, packed = client.container(), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", format=tarfile.GNU_FORMAT) as archive:
        for name in "a", "b/c":
            entry = tarfile.TarInfo(name)
            entry.size = len(DATA)
            archive.addfile(entry, io.BytesIO(DATA))
    client.send("PUT", f"/{container}?extract-archive=tar.gz", packed.getvalue())
    expect("an unpacked body", client.read(container, "b/c"), DATA)
    deleted = client.send("POST", "?bulk-delete", f"{container}/a\n{container}/b/c".encode())
    expect("the number deleted", deleted["Number Deleted"], 2)
    expect("the listing", client.listing(container), [])


def versioning(client: Client) -> None:
    container = client.container({"X-Versions-Location": (archive := client.container())})
    for body in b"first", b"second":
        client.swift.put_object(container, "o", body)
    expect("the number of old versions", len(client.listing(archive)), 1)
    client.swift.delete_object(container, "o")
    expect("the restored body", client.read(container, "o"), b"first")


def copy(client: Client) -> None:
    source, target = client.container(), client.container()
    client.swift.put_object(source, "o", DATA)
    client.swift.copy_object(source, "o", f"/{target}/copy")
    expect("the copy", client.read(target, "copy"), DATA)


def erasure_coding(client: Client) -> None:
    container = client.container({"X-Storage-Policy": "ec"})
    expect("the policy", client.swift.head_container(container)["x-storage-policy"], "ec")
    client.swift.put_object(container, "o", DATA)
    expect("the body", client.read(container, "o"), DATA)
    expect("a range over two segments", client.read(container, "o", "1048000-1048999"), DATA[1048000:1049000])


def s3_objects(client: Client) -> None:
    s3, bucket = client.s3(), client.name()
    s3.create_bucket(Bucket=bucket)
    s3.put_object(Bucket=bucket, Key="o", Body=DATA)
    s3.copy_object(Bucket=bucket, Key="copy", CopySource=f"{bucket}/o")
    expect("the body", s3.get_object(Bucket=bucket, Key="copy")["Body"].read(), DATA)
    expect("the body through Swift's API", client.read(bucket, "o"), DATA)
    s3.delete_object(Bucket=bucket, Key="o")
    expect("the listing", [entry["Key"] for entry in s3.list_objects(Bucket=bucket)["Contents"]], ["copy"])


def s3_multipart_upload(client: Client) -> None:
    s3, target = client.s3(), {"Bucket": client.container(), "Key": "o"}
    upload = target | {"UploadId": s3.create_multipart_upload(**target)["UploadId"]}
    bodies = [(DATA * 3)[:S3_PART], DATA]
    parts = [
        {"PartNumber": n, "ETag": s3.upload_part(PartNumber=n, Body=body, **upload)["ETag"]}
        for n, body in enumerate(bodies, 1)
    ]
    s3.complete_multipart_upload(MultipartUpload={"Parts": parts}, **upload)
    expect("the body", s3.get_object(**target)["Body"].read(), b"".join(bodies))


def s3_signatures(client: Client) -> None:
    bucket, code, impostor = client.container(), None, client.s3("wrong")
    client.s3().list_objects(Bucket=bucket)
    try:
        impostor.list_objects(Bucket=bucket)
    except impostor.exceptions.ClientError as error:
        code = error.response["Error"]["Code"]
    expect("the answer to a wrong key", code, "SignatureDoesNotMatch")


Checks = dict[str, Callable[[Client], None]]
SWIFT_CHECKS: Checks = {
    "objects": objects,
    "static large objects": static_large_objects,
    "dynamic large objects": dynamic_large_objects,
    "temporary URLs": temporary_urls,
    "bulk upload and delete": bulk,
    "versioning": versioning,
    "copy": copy,
    "erasure coding": erasure_coding,
}
S3_CHECKS: Checks = {
    "S3 objects": s3_objects,
    "S3 multipart upload": s3_multipart_upload,
    "S3 signatures": s3_signatures,
}


def attempt(name: str, check: Callable[[Client], None], client: Client) -> dict[str, object]:
    try:
        check(client)
    except Exception as error:
        detail = re.sub(r"AUTH_tk\w+", "<hidden>", f"{type(error).__name__}: {error}")
        return {"name": name, "passed": False, "detail": " ".join(detail.split())[:300]}
    return {"name": name, "passed": True}


def main() -> None:
    logging.disable()
    client, checks = Client(*sys.argv[1:5]), SWIFT_CHECKS | (S3_CHECKS if "--s3" in sys.argv else {})
    with client.tidy():
        print(json.dumps([attempt(name, check, client) for name, check in checks.items()]))


if __name__ == "__main__":
    main()
