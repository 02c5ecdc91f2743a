"""Describes the images that a run uses, and builds the optional ones when a run first needs them."""

import hashlib
import io
import json
import os
import re
import tarfile
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from swiftlab.base import BadInput, LabError
from swiftlab.inputs.catalog import home
from swiftlab.inputs.reading import suggest
from swiftlab.lab.cluster import Cluster, Member
from swiftlab.plan import Plan, Variant
from swiftlab.saved import Image

LIST_SOFTWARE = """
import json, sys, pkg_resources
found = {package.project_name: package.version for package in pkg_resources.working_set}
print(json.dumps(dict(found, python=" ".join(sys.version.split()))))
"""
# Compose hands the runner these from Docker's client configuration, as that client does to a build.
NETWORK_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
QUOTED_LINES = 15


def _environment(image: dict[str, Any]) -> dict[str, str]:
    return dict(line.split("=", 1) for line in image["Config"]["Env"] or ())


def installation(executable: str | None) -> list[str]:
    """The mount that shows an executable, with the interpreter and libraries installed beside it."""
    if not executable:
        return []
    folder = PurePath(executable).parent
    folder = folder.parent if folder.name == "bin" else folder
    return [f"{folder}:{folder}:ro"]


class Images:
    def __init__(self, cluster: Cluster, say: Callable[[str], None]) -> None:
        self._cluster, self._say = cluster, say
        self._prefix = cluster.image_prefix

    def _inspect(self, name: str, remedy: str = "Build the lab's images with scripts/up.") -> dict[str, Any]:
        if details := self._cluster.inspect_image(name):
            return details
        raise LabError(f"There is no image {name}.", remedy)

    def _describe(self, name: str, software: dict[str, str]) -> Image:
        details = self._inspect(name)
        base = _environment(details).get("SWIFTLAB_BASE", name)
        return Image(name=name, id=details["Id"], base=base, software=software)

    def _build_if_changed(self, name: str, base: str, folder: str, extras: str = "") -> None:
        """The image carries a fingerprint of all that went into it."""
        paths = sorted([*(home() / "images" / folder).iterdir(), *(home() / "images/ca").glob("*.crt")])
        files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        fingerprint = hashlib.sha256(repr((self._inspect(base)["Id"], files)).encode()).hexdigest()
        known = self._cluster.inspect_image(name)
        if known and _environment(known).get("SWIFTLAB_FINGERPRINT") == fingerprint:
            return

        self._say(f"Building {name}, which can take a few minutes")
        context = io.BytesIO()
        with tarfile.open(fileobj=context, mode="w") as archive:
            for file, data in files.items():
                entry = tarfile.TarInfo(file)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        context.seek(0)
        arguments = {key: value for key, value in os.environ.items() if key.lower() in NETWORK_PROXIES}
        arguments |= {"BASE": base, "FINGERPRINT": fingerprint} | ({"EXTRAS": extras} if extras else {})
        if (log := self._cluster.build(context, name, arguments)) is not None:
            lines = re.sub(r"\x1b\[\d*m|(?<=://)[^/\s]*@", "", log).strip().splitlines()[-QUOTED_LINES:]
            raise LabError(
                f"The image {name} could not be built.",
                "If a download failed behind a proxy, put its CA certificate in images/ca/."
                + "".join(f"\n  build | {line[:300]}" for line in lines),
                "unavailable",
            )

    def _service(self, member: Member) -> Image:
        name, running = self._cluster.image_of(member)
        return self._describe(name, {}).model_copy(update={"id": running})

    def _proxy(self, variant: Variant) -> Image:
        repository = f"{self._prefix}-swift"
        name, base = f"{repository}:{variant.image_tag}", f"{repository}:{variant.runtime}"
        if not self._cluster.inspect_image(base):
            raise BadInput(
                f"variants.{variant.name}.runtime is '{variant.runtime}', but there is no image {base}.",
                suggest(variant.runtime, self._cluster.image_tags(repository)),
            )
        if variant.extras:
            self._build_if_changed(name, base, "extras", variant.extras)
        settings = _environment(self._inspect(name))
        listing = self._cluster.run_once(name, [settings["PYTHON"], "-W", "ignore", "-c", LIST_SOFTWARE])
        tuning = {key: value for key, value in settings.items() if key.startswith("PYPY_GC")}
        return self._describe(name, dict(sorted(json.loads(listing).items())) | tuning)

    def _tools(self) -> Image:
        name = f"{self._prefix}-tools"
        self._build_if_changed(name, f"{self._prefix}-runner", "tools")
        return self._describe(name, {})

    def _ssbench(self, own: str | None) -> Image:
        """The user's own ssbench-master runs on the CPython image, which has a Python 2.7 to offer."""
        name = f"{self._prefix}-swift:cpython" if own else f"{self._prefix}-ssbench"
        self._inspect(
            name, "`scripts/swiftlab run --driver ssbench` builds it. Or name your own with --ssbench-master."
        )
        command = ["sh", "-c", '"$0" --help 2>&1 || true', own or "ssbench-master"]
        output = self._cluster.run_once(name, command, user="0", volumes=installation(own))
        if not (version := re.search(r"\(ssbench\) version (\S+)", output)):
            raise LabError(
                f"{own or name} does not run as upstream ssbench in a container: {output.strip()[-300:]}",
                "Install it with its own Python 2.7 in one folder, which is all that the container sees.",
            )
        return self._describe(name, {"ssbench": version[1]})

    def of(self, plan: Plan) -> dict[str, Image]:
        """By role."""
        kinds = {variant.image_tag: variant for variant in plan.cells[0].variants}
        images = {f"proxy:{tag}": self._proxy(variant) for tag, variant in kinds.items()}
        images |= {tier: self._service(self._cluster.members(tier)[0]) for tier in ("storage", "memcached")}
        images["runner"] = self._service(self._cluster.runner)
        if plan.driver == "ssbench":
            images["ssbench"] = self._ssbench(plan.ssbench_master)
        if plan.study in ("checks", "profile"):
            images["tools"] = self._tools()
        return images
