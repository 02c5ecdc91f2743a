"""Removes containers with all their objects."""

import logging
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from swiftlab.swift.account import Account

log = logging.getLogger(__name__)
MAX_THREADS = 256
SAY_EVERY_S = 10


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
