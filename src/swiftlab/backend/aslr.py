"""Turns address space layout randomisation off in one container, and checks what a process really got."""

import json

from swiftlab.backend import Backend, Member
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Variant

ADDR_NO_RANDOMIZE = 0x0040000


def launcher(variant: Variant) -> list[str]:
    return ["setarch", "-R"] if variant.aslr is False else []


def widened(profile: str) -> str:
    """Adds to a seccomp profile the one value of the one call that `setarch -R` needs."""
    rules = json.loads(profile)
    only = {"index": 0, "value": ADDR_NO_RANDOMIZE, "op": "SCMP_CMP_EQ"}
    rules["syscalls"].append({"names": ["personality"], "action": "SCMP_ACT_ALLOW", "args": [only]})
    return json.dumps(rules)


def _stack_end(maps: str) -> str:
    return next((line.split()[0].partition("-")[2] for line in maps.splitlines() if "[stack]" in line), "")


def require(backend: Backend, member: Member, variant: Variant, maps: str) -> None:
    """Checks the measured process's `maps`. Two stacks end at one address only if neither is randomised."""
    if variant.aslr is None:
        return
    other = backend.execute(member, [*launcher(variant), "cat", "/proc/self/maps"]).out
    ends = _stack_end(maps), _stack_end(other)
    if not all(ends) or (ends[0] != ends[1]) != variant.aslr:
        raise LabError(
            f"'{variant.name}' asks for ASLR {'on' if variant.aslr else 'off'}, and did not get it.",
            "The host has it off: see kernel.randomize_va_space."
            if variant.aslr
            else "This engine or emulator ignores personality(2). Remove 'aslr' from the variant.",
            "unavailable",
        )
