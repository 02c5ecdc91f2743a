"""Sums up what can bend a measurement on each of a rig's hosts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from swiftlab.model.cpus import CpuPlan
from swiftlab.model.hosts import listed
from swiftlab.model.saved import Finding


def merged(by_host: Mapping[str, Sequence[Finding]]) -> Iterator[Finding]:
    """Those of the first host, which has the proxies, and of the others wherever they differ from it."""
    first, *_ = by_host.values()
    usual = {finding.name: finding for finding in first}
    differing = defaultdict[Finding, list[str]](list)
    for host, findings in by_host.items():
        for finding in findings:
            if finding != usual.get(finding.name) and (finding.steady or finding.state == "warning"):
                differing[finding].append(host)
    yield from first
    for finding, hosts in differing.items():
        yield finding.model_copy(update={"name": f"{finding.name} on {listed(hosts)}"})


def of_rig(cpus: CpuPlan, kernels: Sequence[float], cores: Sequence[tuple[int, ...]]) -> Iterator[Finding]:
    """`kernels` has a number for each host, and `cores` the CPUs of each core of the proxies' host."""
    assert cpus.hosts
    count, machines = len(cpus.hosts.every), len(set(kernels))
    yield Finding(name="network", value=cpus.hosts.network, state="good")
    yield Finding(
        name="hosts",
        value=f"{count}" + f", on {machines} machine{'s' * (machines > 1)}" * (machines < count),
        state="warning" if machines < count else "good",
        effect="Hosts of one kernel share its CPUs, and no real network lies between them.",
        change="Give each host a machine of its own.",
    )
    is_split = any(set(core) & set(cpus.proxy) and set(core) & set(cpus.support) for core in cores)
    if is_split and not cpus.shared and not cpus.hosts.proxy_is_alone:
        yield Finding(
            name="proxies' cores",
            value="shared with another tier through SMT",
            state="warning",
            effect="Sibling threads slow each other.",
            change="Give the proxies a host of their own, or list one thread of each core in its 'cpus'.",
        )
