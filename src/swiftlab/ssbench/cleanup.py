"""The command cleanup-containers, which deletes what earlier runs stored."""

import logging
import re
import shlex
from collections import defaultdict

from swiftlab.swift.account import Account
from swiftlab.swift.removal import remove_containers
from swiftlab.text.escaping import printable

log = logging.getLogger(__name__)


def clean_up(account: Account, base: str, policy: str, concurrency: int) -> None:
    """Deletes the containers that runs with this base and policy made, and names those of other policies."""
    pattern = re.compile(f"{re.escape(base)}_[0-9]+_(.+)")
    by_policy = defaultdict(list)
    for page in account.pages(prefix=f"{base}_"):
        for match in filter(None, map(pattern.fullmatch, page)):
            by_policy[match[1]].append(match[0])
    containers = by_policy.pop(policy, [])
    log.info("Deleting %d containers named %s_<digits>_%s", len(containers), base, policy)
    for other, names in by_policy.items():
        log.warning(
            "Skipping %d containers of another policy, such as %s. To delete them, give -p %s",
            len(names),
            printable(names[0]),
            printable(shlex.quote(other)),
        )
    remove_containers(account, containers, concurrency)
