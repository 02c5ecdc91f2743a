"""Sums up what can bend a measurement on each of a rig's hosts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from swiftlab.model.cpus import CpuPlan, format_cpuset
from swiftlab.model.hosts import listed
from swiftlab.model.saved import Finding

# The advice for one machine names variables that a rig ignores.
CHANGES = {
    "core types": "List only the fast cores in that host's 'cpus'.",
    "free memory": "Close other programs on that host, or lower 'proxy_cores'.",
}


def _for_a_rig(finding: Finding) -> Finding:
    return finding.model_copy(update={"change": CHANGES.get(finding.name, finding.change)})


def merged(by_host: Mapping[str, Sequence[Finding]]) -> Iterator[Finding]:
    """Those of the first host, which has the proxies, and of the others wherever they differ from it."""
    first, *_ = by_host.values()
    usual = {finding.name: finding for finding in first}
    differing = defaultdict[Finding, list[str]](list)
    for host, findings in by_host.items():
        for finding in findings:
            if finding != usual.get(finding.name) and (finding.steady or finding.state == "warning"):
                differing[finding].append(host)
    yield from map(_for_a_rig, first)
    for finding, hosts in differing.items():
        yield _for_a_rig(finding).model_copy(update={"name": f"{finding.name} on {listed(hosts)}"})


def of_rig(cpus: CpuPlan, kernels: Sequence[float], cores: Sequence[tuple[int, ...]]) -> Iterator[Finding]:
    """`kernels` has a number for each host, and `cores` the CPUs of each core of the proxies' host."""
    assert cpus.hosts
    count, machines = len(cpus.hosts.every), len(set(kernels))
    yield Finding(name="network", value=cpus.hosts.network, state="good")
    yield Finding(name="hosts", value=str(count), state="good")
    yield Finding(
        name="rig",
        value=f"{count} host{'s' * (count > 1)} on {machines} machine{'s' * (machines > 1)}",
        state="warning" if machines < count else "good",
        effect="Hosts of one kernel share its CPUs, and no real network lies between them.",
        change="Give each host a machine of its own.",
    )
    mine, others = set(cpus.proxy), set() if cpus.hosts.proxy_is_alone else {*cpus.support} - {*cpus.proxy}
    used = [set(core) for core in cores if mine.intersection(core)]
    if any(core & others for core in used) or len({len(core & mine) for core in used}) > 1:
        yield Finding(
            name="proxies' cores",
            value="unevenly shared through SMT",
            state="warning",
            effect="Sibling threads slow each other, and the lab plans before it can see which they are.",
            change=f'Give it cpus = "{format_cpuset(core[0] for core in cores)}", a thread of each core.',
        )
