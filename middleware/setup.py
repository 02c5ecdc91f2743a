"""A setup.py, since the pip of Python 2.7 reads no project from pyproject.toml."""

from setuptools import setup

FILTERS = (
    "connection_pool",
    "interpreter",
    "memcache_batch",
    "object_cache",
    "pacing",
    "quick_headers",
    "quick_logging",
    "shortcuts",
    "streaming",
)

setup(
    name="swiftlab-tuning",
    version="0.2.0",
    description="Filters that make OpenStack Swift's proxy cheaper",
    license="Apache-2.0",
    packages=["swiftlab_tuning"],
    package_data={"swiftlab_tuning": ["known.txt"]},
    entry_points={
        "paste.filter_factory": [f + " = swiftlab_tuning." + f + ":filter_factory" for f in FILTERS]
    },
)
