"""Turns address space layout randomisation off in one container, and checks what a process really got."""

import io
import json
import tarfile

from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Variant
from swiftlab.model.saved import Image

ADDR_NO_RANDOMIZE = 0x0040000
PROFILE = "seccomp.json"


def launcher(variant: Variant) -> list[str]:
    return ["setarch", "-R"] if variant.aslr is False else []


def widened(profile: str) -> str:
    """Docker's default seccomp profile, with the one value of the one call that `setarch -R` needs."""
    rules = json.loads(profile)
    only = {"index": 0, "value": ADDR_NO_RANDOMIZE, "op": "SCMP_CMP_EQ"}
    rules["syscalls"].append({"names": ["personality"], "action": "SCMP_ACT_ALLOW", "args": [only]})
    return json.dumps(rules)


def security(cluster: Cluster, variant: Variant, images: dict[str, Image]) -> list[str]:
    if variant.aslr is not False:
        return []
    archive = io.BytesIO(cluster.read_path(images["toolbox"].id, f"/toolbox/{PROFILE}"))
    with tarfile.open(fileobj=archive) as files:
        profile = files.extractfile(PROFILE)
        assert profile
        return [f"seccomp={widened(profile.read().decode())}"]


def _stack_end(maps: str) -> str:
    return next((line.split()[0].partition("-")[2] for line in maps.splitlines() if "[stack]" in line), "")


def require(cluster: Cluster, member: Member, variant: Variant, maps: str) -> None:
    """`maps` is the measured process's. Two stacks end at one address only if neither was randomised."""
    if variant.aslr is None:
        return
    other = cluster.execute(member, [*launcher(variant), "cat", "/proc/self/maps"]).out
    ends = _stack_end(maps), _stack_end(other)
    if not all(ends) or (ends[0] != ends[1]) != variant.aslr:
        raise LabError(
            f"'{variant.name}' asks for ASLR {'on' if variant.aslr else 'off'}, and did not get it.",
            "The host has it off: see kernel.randomize_va_space."
            if variant.aslr
            else "This engine or emulator ignores personality(2). Remove 'aslr' from the variant.",
            "unavailable",
        )
