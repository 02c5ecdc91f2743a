"""The package's entry points. Installed scripts import them by these names."""

from swiftlab.launcher.installed import ssbench_master, swiftlab

__all__ = ["ssbench_master", "swiftlab"]
