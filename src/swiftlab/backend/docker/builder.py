"""Builds every image that compose.yaml does not, each only when what goes into it has changed."""

import hashlib
import io
import os
import re
import tarfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from swiftlab.backend.docker.client import Client
from swiftlab.inputs import sources
from swiftlab.inputs.catalog import home
from swiftlab.inputs.sources import Files
from swiftlab.inputs.syntax import read_toml
from swiftlab.model.errors import BadInput, LabError, suggest, typed
from swiftlab.model.plan import Variant
from swiftlab.text.hiding import in_log

FINGERPRINT = "swiftlab.fingerprint"
STAND_IN = "swiftlab-stand-in"
# Compose hands the runner these from Docker's client configuration, as that client does to a build.
NETWORK_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
QUOTED_LINES = 20
CLEARING_UP = re.compile("(Removing| ---> Removed) intermediate container")
PROGRESS_EVERY_S = 30
BUILD_REMEDY = "If a download failed behind a proxy, put its CA in images/ca/."
# PyPy's images also have Debian's python3, and CPython 2.7's too.
FIND_PYTHON = "command -v pypy3 || command -v pypy || command -v python || command -v python3 || true"


def environment_of(image: dict[str, Any]) -> dict[str, str]:
    return dict(line.split("=", 1) for line in image["Config"].get("Env") or ())


def shipped(pattern: str, under: Path) -> Files:
    paths = (path for path in under.glob(pattern) if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(under).as_posix(): path.read_bytes() for path in paths}


def _folder(name: str) -> Files:
    return shipped("*", home() / "images" / name) | shipped("*.crt", home() / "images/ca")


def _inside(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": data for name, data in files.items()}


def archive_of(files: Files) -> io.BytesIO:
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            # A wheel cannot hold a file from before 1980.
            entry.mtime = time.time()
            archive.addfile(entry, io.BytesIO(data))
    context.seek(0)
    return context


def telling_lines(log: str) -> list[str]:
    """Returns the end of the failed step, less the builder's own lines, colours and secrets."""
    step = re.split(r"(?m)^ ---> Running in \w+$", log)[-1]
    lines = re.sub(r"\x1b\[\d*m", "", step).splitlines()
    lines = [line for line in lines if line.strip() and not CLEARING_UP.match(line)]
    return [in_log(line)[:300] for line in lines[-QUOTED_LINES:]]


class Builder:
    def __init__(self, cluster: Client, say: Callable[[str], None]) -> None:
        self._cluster, self._say = cluster, say
        self._repository = f"{cluster.image_prefix}-swift"
        self._runner = f"{cluster.image_prefix}-runner"

    def inspect(self, name: str, remedy: str = f"`{typed()} run` builds the lab's images.") -> dict[str, Any]:
        if details := self._cluster.inspect_image(name):
            return details
        raise LabError(f"There is no image {name}.", remedy)

    @contextmanager
    def _showing_progress(self, what: str) -> Iterator[None]:
        began, done = time.monotonic(), threading.Event()

        def remind() -> None:
            while not done.wait(PROGRESS_EVERY_S):
                self._say(f"Building {what}: {time.monotonic() - began:.0f} s so far")

        self._say(f"Building {what}, which can take a few minutes")
        threading.Thread(target=remind, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _build(
        self,
        name: str,
        what: str,
        files: Files,
        base: str,
        arguments: dict[str, str],
        remedy: str = BUILD_REMEDY,
    ) -> None:
        """Builds an image, unless its label shows that it was built from the same inputs."""
        inputs = (self.inspect(base)["Id"], sorted(files.items()), arguments)
        fingerprint = hashlib.sha256(repr(inputs).encode()).hexdigest()
        known = self._cluster.inspect_image(name)
        if known and (known["Config"].get("Labels") or {}).get(FINGERPRINT) == fingerprint:
            return

        proxies = {key: value for key, value in os.environ.items() if key.lower() in NETWORK_PROXIES}
        with self._showing_progress(what):
            log = self._cluster.build(
                archive_of(files), name, proxies | arguments, {FINGERPRINT: fingerprint}
            )
        if log is not None:
            raise LabError(
                f"The build of {what} failed.",
                f"Its last lines follow. {remedy}"
                + "".join(f"\n  build | {line}" for line in telling_lines(log)),
                "unavailable",
            )
        # Or every edit of a middleware would leave an image behind.
        if known:
            self._cluster.drop_image(known["Id"])

    def _debian(self) -> str:
        return environment_of(self.inspect(self._runner))["SWIFTLAB_BASE"]

    def _pull(self, name: str, what: str) -> None:
        self._say(f"Pulling {name}")
        if refusal := self._cluster.pull(name):
            raise LabError(
                f"The base of {what}, {name}, cannot be pulled: {in_log(refusal)[-300:]}",
                f"Check its name. If it needs a login, run `docker pull {name}` first.",
                "unavailable",
            )

    def _base(self, variant: Variant, wanted: str) -> str:
        if self._cluster.inspect_image(wanted):
            return wanted
        stand_in = read_toml(home() / "images/stand-ins/optional.toml").get(wanted)
        # Only in a lab that has found no registry: a stand-in must not slip in over a passing refusal.
        if stand_in and self._debian().startswith(f"{STAND_IN}:"):
            name, mirror = f"{STAND_IN}:{stand_in}", os.environ.get("SWIFTLAB_DEBIAN_MIRROR", "")
            arguments = {"DEBIAN_BASE": self._debian(), "NAME": stand_in, "MIRROR": mirror}
            files = shipped("stand-ins/*", home() / "images") | shipped("ca/*", home() / "images")
            files["Dockerfile"] = files["stand-ins/Dockerfile"]
            self._build(name, f"a stand-in for {wanted}", files, self._debian(), arguments)
            return name
        self._pull(wanted, f"'{variant.name}'")
        return wanted

    def _runtime(self, variant: Variant) -> str:
        name = f"{self._repository}:{variant.runtime}"
        if not variant.base:
            if not self._cluster.inspect_image(name):
                raise BadInput(
                    f"variants.{variant.name}.runtime is '{variant.runtime}', but there is no image {name}.",
                    suggest(variant.runtime, self._cluster.image_tags(self._repository)),
                )
            return name
        base = self._base(variant, variant.base)
        python = variant.python or self._cluster.run_once(base, ["-c", FIND_PYTHON], entrypoint="sh").strip()
        if not python:
            raise BadInput(
                f"variants.{variant.name}.base is {variant.base}, which has no Python on its PATH.",
                "Use another image, or name its interpreter with `python`.",
            )
        files = shipped("images/swift/**/*", home()) | shipped("images/ca/*", home())
        files |= shipped("images/stand-ins/toolchain", home())
        files["Dockerfile"] = files["images/swift/Dockerfile"]
        arguments = {"DEBIAN_BASE": self._debian(), "RUNTIME_BASE": base, "PYTHON": python}
        self._build(name, f"Swift on {variant.base}", files, base, arguments)
        return name

    def variant(self, variant: Variant) -> tuple[str, dict[str, str]]:
        """Builds a variant's image. Returns its name, and the identity of each source tree in it."""
        runtime, own, identities = self._runtime(variant), Files(), {}
        if variant.image_tag == variant.runtime:
            return runtime, {}
        files = _folder("extras")
        if variant.extras:
            own["extras.txt"] = files[f"{variant.extras}.txt"]
            own |= {"extras.sh": script} if (script := files.get(f"{variant.extras}.sh")) else {}
        if variant.swift:
            own["swift.txt"] = f"swift=={variant.swift}\n".encode()
        if variant.swift_source:
            found = sources.read_swift(Path(variant.swift_source), variant.swift_ref, variant.name)
            own |= _inside("swift", found.files) | {
                "swift.version": sources.swift_version(found.files).encode()
            }
            identities["Swift's source"] = found.identity
        if variant.packages:
            own["packages.txt"] = "\n".join(variant.packages).encode()
        if variant.needs_tuning:
            found = sources.read_middleware(home() / "middleware")
            own |= _inside("tuning", found.files)
            identities["swiftlab-tuning's source"] = found.identity
        if variant.middleware_folder:
            found = sources.read_middleware(Path(variant.middleware_folder))
            own |= _inside("middleware", found.files)
            identities["middleware folder"] = found.identity
        name, what = f"{self._repository}:{variant.image_tag}", f"the variant '{variant.name}'"
        self._build(name, what, files | _inside("own", own), runtime, {"BASE": runtime})
        return name, identities

    def named(self, variant: Variant) -> None:
        """Builds a shipped variant's image, and tags it with the name by which compose.yaml finds it."""
        self._cluster.tag(self.variant(variant)[0], self._repository, variant.name)

    def toolbox(self) -> str:
        name, base = f"{self._cluster.image_prefix}-toolbox", self._debian()
        # BuildKit keeps the bases that it pulls out of the image store. No registry has a stand-in.
        if not self._cluster.inspect_image(base) and not base.startswith(f"{STAND_IN}:"):
            self._pull(base, "the toolbox")
        self._build(name, "the toolbox", _folder("toolbox"), base, {"BASE": base})
        return name

    def ssbench(self) -> str:
        name, base = f"{self._cluster.image_prefix}-ssbench", f"{self._repository}:cpython"
        remedy = "Not every package index serves it: name a copy of your own with --ssbench-master PATH."
        self._build(name, "upstream ssbench", _folder("ssbench"), base, {"BASE": base}, remedy)
        return name

    def tools(self) -> str:
        name = f"{self._cluster.image_prefix}-tools"
        self._build(name, "the profilers and clients", _folder("tools"), self._runner, {"BASE": self._runner})
        return name
