"""Gets the images of a run ready, and describes them."""

import json
import re
from collections.abc import Callable, Collection

from swiftlab.backend import installation
from swiftlab.backend.docker.builder import Builder, environment_of
from swiftlab.backend.docker.client import UNLABELLED, Client
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Plan, Variant
from swiftlab.model.saved import Image


class Images:
    """`standing` gives the name and the id of the image that a standing tier runs."""

    def __init__(
        self, client: Client, standing: Callable[[str], tuple[str, str]], say: Callable[[str], None]
    ) -> None:
        self._client, self._standing, self._builder = client, standing, Builder(client, say)

    def _describe(self, name: str, software: dict[str, str]) -> Image:
        details = self._builder.inspect(name)
        base = environment_of(details).get("SWIFTLAB_BASE", name)
        return Image(name=name, id=details["Id"], base=base, software=software)

    def _service(self, name: str, running: str) -> Image:
        return self._describe(name, {}).model_copy(update={"id": running})

    def proxy(self, variant: Variant) -> Image:
        name, identities = self._builder.variant(variant)
        settings = environment_of(self._builder.inspect(name))
        command = ["-W", "ignore", "-m", "swiftlab_facts"]
        facts = json.loads(self._client.run_once(name, command, entrypoint=[settings["PYTHON"]]))
        tuning = {key: value for key, value in settings.items() if key.startswith("PYPY_GC")}
        image = self._describe(name, facts["software"] | identities | tuning)
        return image.model_copy(update={"build": facts["build"]})

    def _ssbench(self, own: str | None) -> Image:
        """The user's own ssbench-master runs on the CPython image, which has a Python 2.7 to offer."""
        name = f"{self._client.image_prefix}-swift:cpython" if own else self._builder.ssbench()
        command = ["sh", "-c", '"$0" --help 2>&1 || true', own or "ssbench-master"]
        volumes = [f"{installation(own)}:{installation(own)}:ro"] if own else []
        output = self._client.run_once(name, command, user="0", volumes=volumes, security_opt=[UNLABELLED])
        if not (version := re.search(r"\(ssbench\) version (\S+)", output)):
            raise LabError(
                f"{own or name} does not run as upstream ssbench in a container: {output.strip()[-300:]}",
                "Install it with its own Python 2.7 in one folder, which is all that the container sees.",
            )
        return self._describe(name, {"ssbench": version[1]})

    def of(self, plan: Plan, roles: Collection[str]) -> dict[str, Image]:
        variants = [variant for cell in plan.cells for variant in cell.variants if variant.observed]
        # An image that several share is built under the name of the first.
        kinds = {own.role: next(first for first in variants if first.role == own.role) for own in variants}
        images = {role: self.proxy(variant) for role, variant in kinds.items()}
        # Memory storage is part of the runner's image.
        is_real = any(cell.cluster.storage == "real" for cell in plan.cells)
        for tier in (tier for tier in ("storage",) * is_real + ("memcached",) if tier in roles):
            images[tier] = self._service(*self._standing(tier))
        images["runner"] = self._service(*self._client.image_of(self._client.runner))
        if plan.driver == "ssbench":
            images["ssbench"] = self._ssbench(plan.ssbench_master)
        if "tools" in roles:
            images["tools"] = self._describe(self._builder.tools(), {})
        if "toolbox" in roles or any(variant.aslr is False for variant in variants):
            images["toolbox"] = self._describe(self._builder.toolbox(), {})
        return images
