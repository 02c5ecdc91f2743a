"""Gets the images of a run ready, and describes them."""

import json
import re
from collections.abc import Callable
from pathlib import PurePath

from swiftlab.backend.docker.builder import Builder, environment_of
from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Plan, Variant
from swiftlab.model.saved import Image


def installation(executable: str | None) -> list[str]:
    """The mount that shows an executable, with the interpreter and libraries installed beside it."""
    if not executable:
        return []
    folder = PurePath(executable).parent
    folder = folder.parent if folder.name == "bin" else folder
    return [f"{folder}:{folder}:ro"]


class Images:
    def __init__(self, cluster: Cluster, say: Callable[[str], None]) -> None:
        self._cluster, self._builder = cluster, Builder(cluster, say)

    def _describe(self, name: str, software: dict[str, str]) -> Image:
        details = self._builder.inspect(name)
        base = environment_of(details).get("SWIFTLAB_BASE", name)
        return Image(name=name, id=details["Id"], base=base, software=software)

    def _service(self, member: Member) -> Image:
        name, running = self._cluster.image_of(member)
        return self._describe(name, {}).model_copy(update={"id": running})

    def proxy(self, variant: Variant) -> Image:
        name, identities = self._builder.variant(variant)
        settings = environment_of(self._builder.inspect(name))
        command = ["-W", "ignore", "-m", "swiftlab_facts"]
        facts = json.loads(self._cluster.run_once(name, command, entrypoint=[settings["PYTHON"]]))
        tuning = {key: value for key, value in settings.items() if key.startswith("PYPY_GC")}
        image = self._describe(name, facts["software"] | identities | tuning)
        return image.model_copy(update={"build": facts["build"]})

    def _ssbench(self, own: str | None) -> Image:
        """The user's own ssbench-master runs on the CPython image, which has a Python 2.7 to offer."""
        name = f"{self._cluster.image_prefix}-swift:cpython" if own else self._builder.ssbench()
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
        variants = [variant for cell in plan.cells for variant in cell.variants if not variant.auth_url]
        kinds = {variant.role: variant for variant in variants}
        images = {role: self.proxy(variant) for role, variant in kinds.items()}
        for tier in () if plan.workload else ("storage", "memcached"):
            images[tier] = self._service(self._cluster.members(tier)[0])
        images["runner"] = self._service(self._cluster.runner)
        if plan.driver == "ssbench":
            images["ssbench"] = self._ssbench(plan.ssbench_master)
        if plan.study in ("checks", "profile"):
            images["tools"] = self._describe(self._builder.tools(), {})
        if plan.workload or any(variant.aslr is False for variant in variants):
            images["toolbox"] = self._describe(self._builder.toolbox(), {})
        return images
