"""cleanup-containers."""

import logging
import re
import shlex
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from swiftlab.swift.account import Account
from swiftlab.text import printable

log = logging.getLogger(__name__)
MAX_THREADS = 256
SAY_EVERY_S = 10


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


def remove_containers(account: Account, containers: list[str], concurrency: int) -> None:
    counts: list[int] = []

    def remove(container: str) -> None:
        for names in account.pages(container):
            counts.append(len(list(objects.map(partial(account.delete, container), names))))
        account.delete(container)

    objects = ThreadPoolExecutor(min(concurrency**2, MAX_THREADS))
    outer = ThreadPoolExecutor(min(concurrency, MAX_THREADS))
    try:
        removals = [outer.submit(remove, container) for container in containers]
        while left := wait(removals, SAY_EVERY_S).not_done:
            log.info("Deleted %d objects so far, with %d containers to go", sum(counts), len(left))
    finally:
        account.stop_waiting()
        for pool in outer, objects:
            pool.shutdown(wait=False, cancel_futures=True)
    failures = [error for removal in removals if (error := removal.exception())]
    log.info("Deleted %d containers and %d objects", len(containers) - len(failures), sum(counts))
    if failures:
        log.warning("%d containers are left. The first failure follows.", len(failures))
        raise failures[0]
