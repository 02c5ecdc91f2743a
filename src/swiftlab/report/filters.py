"""What the filters of middleware/ did, in sentences."""

from collections import Counter
from collections.abc import Iterator

from swiftlab.model.summary import VariantResult


def _work(counts: Counter[str]) -> Iterator[str]:
    hits, misses, bypasses = (counts[f"object_cache.{name}"] for name in ("hits", "misses", "bypasses"))
    if reads := hits + misses + bypasses:
        yield (
            f"the object cache answered {hits / reads:.1%} of reads "
            f"({hits:,} hits, {misses:,} misses and {bypasses:,} bypasses)"
        )
    reused, *others = (counts[f"connection_pool.{name}"] for name in ("reused", "opened", "bypassed"))
    if requests := reused + sum(others):
        yield f"{reused / requests:.1%} of reads from storage reused a connection"
    if trips := counts["memcache_batch.trips"]:
        yield f"a trip to memcached carried {counts['memcache_batch.lookups'] / trips:.1f} look-ups"


def sentences(variant: VariantResult) -> Iterator[str]:
    if work := list(_work(Counter(variant.counters))):
        yield f"In {variant.name}, {'; '.join(work)}."
    for name, guarantee in variant.trades.items():
        yield f"{variant.name} gives up a guarantee: with {name}, {guarantee}."
