"""Refuses what a rig of several hosts cannot do. Pure."""

from swiftlab.model.errors import BadInput
from swiftlab.model.plan import Plan


def check(plan: Plan) -> None:
    if not (hosts := plan.hosts):
        return
    if not plan.observed:
        raise BadInput(
            f"{plan.source}: an existing cluster is loaded from this machine.", "Leave --hosts out."
        )
    if plan.driver != "builtin":
        raise BadInput("--hosts needs the built-in generator.", "Leave --driver out.")
    if hosts.network != "host":
        return
    if name := next((own.name for cell in plan.cells for own in cell.variants if own.config), None):
        raise BadInput(
            f"{hosts.source}: 'network' is \"host\", where nothing could keep the configuration of '{name}' "
            "from your production.",
            'Set network = "overlay".',
        )
    if any(cell.swift_conf is not None and cell.cluster.storage == "real" for cell in plan.cells):
        raise BadInput(
            f"{hosts.source}: 'network' is \"host\", which has no ports for nodes with your own swift.conf.",
            'Set network = "overlay".',
        )
