"""Tells a launcher which of the host's files, variables and networks a command needs.

A launcher runs this in the runner's image, mounts what it names, and asks again until nothing is new.
It comes before every run, so it starts without the heavy libraries and reads only the keys that name
something on the host. It passes over bad input, which the command itself then explains.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, product
from pathlib import Path
from typing import Any, Literal, NamedTuple

from swiftlab.inputs.syntax import read_ini, read_text, read_toml
from swiftlab.model.errors import BadInput

# What reading a missing file raises, or one that has another shape than it should.
UNREADABLE = (BadInput, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
SHIPPED_VARIANTS = Path(__file__).parents[3] / "scenarios/variants"
SWIFT_CONF = Path(__file__).parents[3] / "swift-conf"
S3_VARIABLES = "AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|(DEFAULT_)?REGION)"
CLOUD_FILES = list(map(".".join, product(("clouds", "secure", "clouds-public"), ("yaml", "yml", "json"))))


class Need(NamedTuple):
    """A file or folder to mount if the host has it, a variable as NAME or NAME=value, or a network.

    Memory `storage` needs no standing cluster, and of the images that Compose builds only each `image`.
    Nor does a rig, which needs a `tunnel` to each engine behind SSH: a socket's name, a space and its URL.
    """

    kind: Literal["file", "folder", "variable", "network", "storage", "image", "tunnel"]
    name: str


HOST_NETWORK = Need("network", "host")
MEMORY_STORAGE = Need("storage", "memory")
# Compose builds these runtimes, and the runner all others.
COMPOSED = ("cpython", "pypy")


def _at_home(name: str) -> str:
    """Expands ~ to the user's home, which is not the runner's."""
    return re.sub(r"^~(?=/|$)", lambda _: os.environ.get("SWIFTLAB_USER_HOME") or str(Path.home()), name)


def _checkout(folder: Path) -> Iterator[Need]:
    yield Need("folder", str(folder))
    # A linked work tree or a submodule has a file there, which says where its history is.
    with suppress(*UNREADABLE):
        history = folder / read_text(folder / ".git").removeprefix("gitdir:").strip()
        yield Need("folder", str(history.parents[1] if history.parent.name == "worktrees" else history))


def _variants(variants: Iterable[dict[str, Any]], beside: Path) -> Iterator[Need]:
    for variant in variants:
        for name in filter(None, map(variant.get, ("swift_source", "middleware_folder"))):
            yield from _checkout(Path(os.path.abspath(beside / _at_home(name))))  # noqa: PTH100 - keeps links
        for name in filter(None, map(variant.get, ("config", "swift_conf"))):
            yield from (Need(kind, os.path.abspath(beside / _at_home(name))) for kind in ("file", "folder"))  # noqa: PTH100
        if variant.get("auth_url") or variant.get("s3_url"):
            yield HOST_NETWORK


def _experiment(path: Path) -> Iterator[Need]:
    yield Need("file", str(path))
    with suppress(*UNREADABLE):
        keys = read_toml(path)
        for name in filter(None, map(keys.get, ("scenario", "traffic", "workload"))):
            yield Need("file", str(path.parent / name))
        for block in keys.get("sweeps", ()):
            yield from [Need("file", str(path.parent / block["traffic"]))] if "traffic" in block else []
        if isinstance(keys["variants"], dict):
            yield from _variants(keys["variants"].values(), path.parent)


def _paths_only(needs: Iterable[Need]) -> Iterator[Need]:
    return (need for need in needs if need != HOST_NETWORK)


def _experiment_or_suite(path: Path) -> Iterator[Need]:
    yield from _experiment(path)
    with suppress(*UNREADABLE):
        for name in read_toml(path)["experiments"]:
            yield from _paths_only(_experiment(path.parent / name))


def _saved(folder: Path) -> Iterator[Need]:
    """Yields the needs of a run, a suite or a search that is resumed."""
    plans = folder.glob("*/plan.json") if (folder / "suite.json").exists() else [folder / "plan.json"]
    with suppress(*UNREADABLE):
        yield from _checkout(Path(json.loads((folder / "bisect.json").read_bytes())["checkout"]))
    with suppress(*UNREADABLE):
        search = json.loads((folder / "tune.json").read_bytes())
        yield from (Need(kind, name) for name in search["files"].values() for kind in ("file", "folder"))
        yield from _paths_only(_experiment(Path(search["experiment"])))
    for path in plans:
        with suppress(*UNREADABLE):
            plan = json.loads(path.read_bytes())
            yield from _variants((variant for cell in plan["cells"] for variant in cell["variants"]), folder)
            # A saved plan holds no secrets, so its experiment may have to be read again.
            yield from _paths_only(_experiment(Path(plan["source"])))


def _cloud_file(name: str) -> Iterator[Need]:
    yield Need("file", name)
    if os.path.isfile(name):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        # Imported late, as it would slow down every run that has no use for it.
        from swiftlab.swift.clouds import certificates_in

        with suppress(*UNREADABLE):
            yield from (Need("file", _at_home(named)) for named in certificates_in(Path(name)))


def _cloud_folders() -> list[str]:
    """Returns where OpenStack's clients look for clouds.yaml on the host, in their order."""
    parents = (
        os.environ.get("XDG_CONFIG_HOME"),
        "~/Library/Application Support",
        "~/.config",
        "/etc/xdg",
        "/etc",
    )
    return [str(Path.cwd()), *(f"{_at_home(parent)}/openstack" for parent in parents if parent)]


def _login(names_cloud: bool) -> Iterator[Need]:
    """Yields the variables and files for logging in. A variant's variables may end in a suffix."""
    for name, value in os.environ.items():
        if name.startswith(("ST_", "OS_")) or re.match(S3_VARIABLES, name):
            yield Need("variable", name)
        if re.match("OS_(CACERT|CERT|KEY)(_|$)", name):
            yield Need("file", _at_home(value.rstrip("\r")))
        if re.match("OS_CLIENT_(CONFIG|SECURE)_FILE", name):
            yield from _cloud_file(_at_home(value.rstrip("\r")))
    if names_cloud or any(name.startswith("OS_CLOUD") for name in os.environ):
        yield Need("variable", "SWIFTLAB_CLOUD_FOLDERS=" + ":".join(_cloud_folders()))
        for folder, name in product(_cloud_folders(), CLOUD_FILES):
            yield from _cloud_file(f"{folder}/{name}")


def _option(words: Sequence[str], name: str, usual: str) -> str:
    parts = [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    return next((value for flag, value in reversed(list(pairwise(parts))) if flag == name), usual)


def _runtime(name: str, own: dict[str, Any], others: dict[str, Any]) -> str:
    if own.get("base"):
        return ""
    if (parent := own.get("extends", name)) != name and not (SHIPPED_VARIANTS / f"{parent}.toml").exists():
        return str(own.get("runtime") or _runtime(parent, others[parent], others))
    return str(own.get("runtime") or read_toml(SHIPPED_VARIANTS / f"{parent}.toml")["runtime"])


def _may_need_real(scenario: str) -> bool:
    """Whether a command might meet erasure coding or encryption. A false alarm costs only time."""
    policies = read_text(SWIFT_CONF / "swift.conf").split("\n[")
    return (
        any("default" in own.lower() and "erasure_coding" in own for own in policies)
        or "encryption" in read_text(SWIFT_CONF / "proxy-server.conf")
        or bool(scenario and "policy" in read_text(Path(scenario)))
    )


def _operators_variants(words: Sequence[str]) -> dict[str, Any]:
    """Those that `capacity` or `tune` may run, or none if it might need real storage."""
    path = Path(_option(words, "--from", ""))
    keys = read_toml(path) if path.name else {}
    own = keys["variants"] if isinstance(keys.get("variants"), dict) else {}
    files = [Path(name) for flag in ("--config", "--swift-conf") if (name := _option(words, flag, ""))]
    files += [path.parent / v[key] for v in own.values() for key in ("config", "swift_conf") if key in v]
    # Imported late, as it would slow down every run that has no use for it.
    from swiftlab.swift.paste_config import footer_filters

    confs = [read_ini(*(sorted(path.glob("*.conf")) if path.is_dir() else [path])) for path in files]
    scenario = path.parent / keys.get("scenario", "")
    if (
        any(footer_filters(conf) or "erasure_coding" in repr(conf) for conf in confs)
        or re.search("encryption|keystone|pipeline|'real'", repr([keys, words]))
        or _may_need_real(_option(words, "--scenario", str(scenario) if scenario.is_file() else ""))
    ):
        return {}
    return {p.stem: {} for p in SHIPPED_VARIANTS.iterdir() if p.stem in words} | own


def _on_memory_alone(command: str, *words: str) -> list[Need]:
    """The lab that a command needs if all of it is on memory storage. Nothing stands for the whole lab."""
    with suppress(*UNREADABLE):
        against = _option(words, "--against", "") if command == "profile" else ""
        if command in ("gate", "bisect") or (against and not _option(words, "--from", "")):
            if _may_need_real(_option(words, "--scenario", "")):
                return []
            storage = _option(words, "--storage", "memory")
            # A word that names a shipped variant may be one to profile. An image too many costs only time.
            named = {word.rpartition("=")[2] for word in words} & {p.stem for p in SHIPPED_VARIANTS.iterdir()}
            variants: Any = [_option(words, "--on", "cpython311"), *(named if against else ())]
        elif command in ("capacity", "tune"):
            variants = _operators_variants(words)
            storage = _option(words, "--storage", "memory") if variants else "real"
        else:
            (path,) = (word for word in words if word.lower().endswith(".toml"))
            keys = read_toml(Path(path))
            storage, variants = keys["cluster"]["storage"], keys["variants"]
            swept = {table for block in (keys.get("sweep", {}), *keys.get("sweeps", ())) for table in block}
            if (
                command != "run"
                or swept & {"cluster", "variant"}
                or _option(words, "--driver", "") == "ssbench"
            ):
                return []
        tables = variants if isinstance(variants, dict) else {name: {} for name in variants}
        runtimes = {_runtime(name, own, tables) for name, own in tables.items()}
        if storage == "memory":
            return [MEMORY_STORAGE, *(Need("image", name) for name in COMPOSED if name in runtimes)]
    return []


def _swiftlab(command: str, *words: str) -> Iterator[Need]:
    paths = [Path(re.sub("^--[^=]*=", "", word)) for word in words if word]
    folders = list(filter(os.path.isdir, paths))
    for path in paths:
        if path.suffix.lower() == ".toml":
            yield from _experiment_or_suite(path)
    if command in ("gate", "bisect", "profile"):
        for folder in folders:
            yield from _checkout(folder)
    if "--resume" in words:
        for folder in folders or [Path("results/latest")]:
            yield from _saved(folder)


def _rig_file(words: Sequence[str]) -> str:
    """That which the command names, or that of the run which it resumes."""
    folders = [Path(name) for word in words if os.path.isdir(name := re.sub("^--[^=]*=", "", word))]  # noqa: PTH112
    plans = (
        path
        for own in folders or [Path("results/latest")]
        for path in (own / "plan.json", *own.glob("*/plan.json"))
    )
    for path in plans if "--resume" in words else ():
        with suppress(*UNREADABLE):
            return str(json.loads(path.read_bytes())["cells"][0]["cpus"]["hosts"]["source"])
    return _option(words, "--hosts", "rig.toml" * (words[0] == "rig"))


def _rig(path: Path) -> Iterator[Need]:
    # Imported late, as it would slow down every run that has no use for it.
    from swiftlab.inputs.hosts import CERTIFICATES, read_hosts

    yield from (Need("file", str(path)), HOST_NETWORK, Need("storage", "rig"))
    with suppress(*UNREADABLE):
        for machine in read_hosts(path).machines:
            yield from (Need("file", str(machine.certs / name)) for name in CERTIFICATES if machine.certs)
            yield from [Need("tunnel", f"{machine.tunnel} {machine.engine}")] * bool(machine.tunnel)


def needs_of(program: str, *words: str) -> list[Need]:
    """Returns what a command line of `swiftlab` or `ssbench-master` needs, as far as it can be seen."""
    if program == "ssbench-master":
        return list(_login(any("os-cl" in word for word in words)))
    needs = list(_swiftlab(*words))
    if rig := _rig_file(words):
        return [*_paths_only(needs), *_rig(Path(rig).absolute())]
    if words[0] == "run" and HOST_NETWORK in needs:
        return [*needs, *_login(names_cloud=False)]
    return [*_paths_only(needs), *_on_memory_alone(*words)]


def _is_mounted(path: str) -> bool:
    """Whether a path is the host's. The image has files of its own, such as certificates."""
    return os.path.exists(path) and Path(path).stat().st_dev != Path("/").stat().st_dev  # noqa: PTH110


def main() -> None:
    """Prints three fields for each need, each ended by a zero byte: kind, name, and where to mount it."""
    for kind, name in dict.fromkeys(needs_of(*sys.argv[1:])):
        is_path = kind in ("file", "folder")
        if "\0" not in name and not (is_path and _is_mounted(name)):
            # A link or a ".." may lead elsewhere here than on the host.
            target = os.path.realpath(name) if is_path else ""
            sys.stdout.buffer.write(os.fsencode(f"{kind}\0{name}\0{target}\0"))


if __name__ == "__main__":
    main()
