"""Recognises known failures from error causes and the proxy's log, and says what to change."""

from collections.abc import Mapping

# Text that Swift logs, by symptom.
LOG_PATTERNS = {
    "memcached_lockout": "Error limiting server",
    "memcached_timeout": "to memcached",
    "storage_lockout": "Node error limited",
    "storage_error": "ERROR with ",
    "ports_exhausted": "Cannot assign requested address",
    "descriptors_exhausted": "Too many open files",
}
ADVICE = {
    "memcached_lockout": (
        "Swift timed out on memcached and shunned it for a minute, so tokens failed (a memcached lock-out). "
        "Raise memcache_max_connections, connect_timeout, pool_timeout and io_timeout in [filter:cache]."
    ),
    "ports_exhausted": (
        "Connections failed because no local port was free (exhausted ports). "
        "Lower the quota or user_count, or widen net.ipv4.ip_local_port_range."
    ),
    "descriptors_exhausted": "The proxy ran out of descriptors. Lower user_count or raise Docker's nofile.",
    "storage_lockout": (
        "Swift shunned a storage node after errors. "
        "Raise conn_timeout and node_timeout in [app:proxy-server], or lower user_count."
    ),
    "storage_error": (
        "Calls to a storage node failed or timed out. "
        "Raise conn_timeout and node_timeout in [app:proxy-server], or lower user_count."
    ),
    "memcached_timeout": "Calls to memcached failed or timed out. Raise the time-outs in [filter:cache].",
    "disk_full": "Storage refused writes for lack of space. Free some disk.",
}
FROM_ERRORS = {"ports exhausted": "ports_exhausted", "HTTP 507": "disk_full"}


def explain(errors: Mapping[str, int], log_counts: Mapping[str, int]) -> str | None:
    """The advice for the most telling symptom; later ones are often its consequences."""
    seen = {name for name, count in log_counts.items() if count}
    seen |= {FROM_ERRORS[cause] for cause in errors if cause in FROM_ERRORS}
    return next((advice for name, advice in ADVICE.items() if name in seen), None)
