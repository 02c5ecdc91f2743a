"""Runs the client checks of images/tools/checks.py through each of a trial's proxies."""

import json

from swiftlab.backend.docker.cluster import Cluster, Member
from swiftlab.backend.docker.objects import KEY, PREFIX, USER, auth_url
from swiftlab.engine.proxies import Proxies
from swiftlab.engine.unloaded import bare_notes, unloaded_trial
from swiftlab.model.errors import LabError
from swiftlab.model.plan import Variant
from swiftlab.model.saved import Check, Image, TrialData

LIMIT_S = 600


def _check(cluster: Cluster, tools: Member, proxy: Member, variant: Variant) -> tuple[Check, ...]:
    command = ["timeout", str(LIMIT_S), "python", "/usr/lib/swiftlab/tools/checks.py"]
    command += [auth_url(proxy), USER, KEY, f"{PREFIX}check"]
    # By the plan and not by asking the proxy, which would hide an S3 API that failed to load.
    command += ["--s3"] * ("filter:s3api" in variant.settings)
    output = cluster.execute(tools, command)
    if output.status:
        raise LabError(
            f"The checks of '{variant.name}' did not finish: {output.errors.strip()[-300:] or 'time was up'}",
            "Look in the proxy's log.",
        )
    return tuple(Check(**found) for found in json.loads(output.out))


def run_checks(cluster: Cluster, proxies: Proxies, image: Image, number: int, seed: int) -> TrialData:
    tools = cluster.start_helper("tools", image.id, proxies.cell.cpus.support)
    notes = [
        bare_notes(
            checks=_check(cluster, tools, proxies.members[index], variant), log_counts=dict(log.counts)
        )
        for index, (variant, log) in enumerate(zip(proxies.cell.variants, proxies.logs, strict=True))
    ]
    return unloaded_trial(0, number, seed, notes, [log.text() for log in proxies.logs])
