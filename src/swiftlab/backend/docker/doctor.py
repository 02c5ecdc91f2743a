"""What about this host can bend a measurement. Reads; changes nothing."""

import platform
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swiftlab.backend.docker import engines
from swiftlab.backend.docker.cgroups import read
from swiftlab.backend.docker.state import STATE
from swiftlab.model.errors import typed
from swiftlab.model.saved import Finding

CPU = "/sys/devices/system/cpu"
MIN_DISK_GB = 5
# Wider than the gap between the favoured and the ordinary cores of one type.
MIXED_CORES_RATIO = 1.2
CORE_TYPES = "core types"
# What hypervisors call their machines in the firmware's tables. Amazon's bare ones end in "metal".
VIRTUAL_PRODUCTS = r"QEMU|KVM|VMware|Virtual|Parallels|Xen|Google Compute Engine|Amazon EC2(?!.*metal)"
# Podman gives the names that Go uses.
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Host:
    root: Path
    engine: Mapping[str, Any]
    machine: str
    disk_free_bytes: int

    def text(self, path: str) -> str:
        return read(self.root / path.lstrip("/")).strip()

    def each(self, pattern: str) -> list[str]:
        return [text for path in sorted(self.root.glob(pattern.lstrip("/"))) if (text := read(path).strip())]

    def per_cpu(self, name: str) -> list[str]:
        return self.each(f"{CPU}/cpu[0-9]*/{name}")


def read_host(engine: Mapping[str, Any]) -> Host:
    return Host(Path("/"), engine, platform.machine(), shutil.disk_usage(STATE).free)


def _is_guest(host: Host) -> bool:
    """Only x86 has a CPU flag for it, so on Arm the firmware or the devices must tell."""
    product = " ".join(host.text(f"/sys/class/dmi/id/{name}") for name in ("sys_vendor", "product_name"))
    return bool(
        CORE_TYPES in engines.traits(host.engine)
        or re.search(r"\bhypervisor\b", host.text("/proc/cpuinfo"))
        or re.search(VIRTUAL_PRODUCTS, product)
        or host.each("/sys/bus/virtio/devices/*/device")
    )


def _of_rule(rule: engines.Rule) -> Finding:
    fields = {"name": rule.name, "value": rule.value, "effect": rule.effect, "change": rule.change}
    return Finding.model_validate(fields | {"state": "warning" if rule.state == "fails" else rule.state})


def _finding(
    name: str, value: str | None, good: bool, effect: str, change: str, mild: bool = False
) -> Finding:
    if value is None:
        return Finding(name=name, value="not visible", state="unknown", effect=effect, change=change)
    state = "good" if good else "note" if mild else "warning"
    return Finding.model_validate(
        {"name": name, "value": value, "state": state, "effect": effect, "change": change}
    )


def _governor(host: Host) -> Finding:
    found = ", ".join(sorted(set(host.per_cpu("cpufreq/scaling_governor"))))
    return _finding(
        "governor",
        found or None,
        found == "performance",
        "Other governors slow a core that is partly idle, as a proxy under a quota is.",
        "sudo cpupower frequency-set --governor performance",
    )


def _turbo(host: Host) -> Finding:
    path, off = f"{CPU}/intel_pstate/no_turbo", "1"
    if not host.text(path):
        path, off = f"{CPU}/cpufreq/boost", "0"
    value = ("off" if host.text(path) == off else "on") if host.text(path) else None
    effect = "Speed follows temperature, so it drifts during a run. A duet cancels this; solo mode less so."
    return _finding("turbo", value, value == "off", effect, f"echo {off} | sudo tee {path}")


def _frequency(host: Host) -> Finding:
    lows, highs = (list(map(int, host.per_cpu(f"cpufreq/scaling_{end}_freq"))) for end in ("min", "max"))
    fixed = bool(lows) and lows == highs
    value, low = None, "<kHz>"
    if lows and highs:
        low = str(min(highs))
        value = (
            f"fixed at {min(highs) / 1e6:g} GHz"
            if fixed
            else f"{min(lows) / 1e6:g} to {max(highs) / 1e6:g} GHz"
        )
    effect = "The article fixed the frequency. A moving one changes CPU per request from minute to minute."
    change = f"sudo cpupower frequency-set --min {low} --max {low}"
    return _finding("frequency", value, fixed, effect, change, mild=True)


def _aslr(host: Host) -> Finding:
    setting = host.text("/proc/sys/kernel/randomize_va_space")
    value = ("off" if setting == "0" else "on") if setting else None
    effect = (
        "On, each process start gets its own layout, which trials average out. Off, one layout biases all."
    )
    return _finding(
        "ASLR", value, value == "on", effect, "sudo sysctl kernel.randomize_va_space=2", mild=True
    )


def _smt(host: Host) -> Finding:
    active = host.text(f"{CPU}/smt/active")
    value = ("on" if active == "1" else "off") if active else None
    effect = "Sibling threads slow each other. The lab keeps the proxies and storage on separate cores."
    return _finding("SMT", value, value == "off", effect, f"echo off | sudo tee {CPU}/smt/control", mild=True)


def _core_types(host: Host) -> Finding:
    speeds = list(map(int, host.per_cpu("cpu_capacity") or host.per_cpu("cpufreq/cpuinfo_max_freq")))
    mixed = bool(host.text("/sys/devices/cpu_atom/cpus")) or (
        bool(speeds) and max(speeds) > MIXED_CORES_RATIO * min(speeds)
    )
    if not mixed and (rule := engines.traits(host.engine).get(CORE_TYPES)):
        return _of_rule(rule)
    fast = host.text("/sys/devices/cpu_core/cpus") or "<the fast cores>"
    return _finding(
        CORE_TYPES,
        # A guest's cores look alike, whatever they run on.
        "mixed" if mixed else "one kind" if speeds and not _is_guest(host) else None,
        not mixed,
        "On mixed cores, a proxy that lands on an efficiency core looks slower than it is.",
        f"echo SWIFTLAB_CPUS={fast} >> .env",
    )


def _battery(host: Host) -> Finding:
    states = host.each("/sys/class/power_supply/BAT*/status")
    draining = "Discharging" in states
    value = "on battery" if draining else "mains" if states else "no battery seen"
    return _finding(
        "battery", value, not draining, "On battery, firmware caps the CPU.", "Plug the machine in."
    )


def _emulation(host: Host) -> Finding:
    native = str(host.engine.get("Architecture", host.machine))
    native = MACHINES.get(native, native)
    return _finding(
        "emulation",
        "none" if native == host.machine else f"{host.machine} on {native}",
        native == host.machine,
        "An emulator retranslates a JIT's code, so the ratio would be the emulator's.",
        f"unset DOCKER_DEFAULT_PLATFORM; {typed()} compose build --pull",
    )


def _virtualisation(host: Host) -> Finding:
    desktop = "Docker Desktop" in str(host.engine.get("OperatingSystem"))
    guest = _is_guest(host)
    return _finding(
        "virtualisation",
        "Docker Desktop" if desktop else "virtual machine" if guest else "none seen",
        not guest,
        "The real host can move or take a pinned CPU. Runs report the steal time.",
        "Close other programs on the real host, or use Docker Engine on bare Linux.",
        mild=True,
    )


def _room(name: str, free_bytes: float, least_gb: float, effect: str, change: str) -> Finding:
    found = _finding(name, f"{free_bytes / 1e9:.1f} GB", free_bytes >= least_gb * 1e9, effect, change)
    return found.model_copy(update={"steady": False})


def examine(host: Host, needed_bytes: float = 2e9) -> tuple[Finding, ...]:
    model = re.search(r"^(?:model name|CPU part)\s*: (.*)", host.text("/proc/cpuinfo"), re.MULTILINE)
    memory = re.search(r"MemAvailable:\s*(\d+)", host.text("/proc/meminfo"))
    engine = host.engine
    identity = {
        "CPU": f"{engine.get('NCPU')} x {model[1] if model else host.machine}",
        "kernel": str(engine.get("KernelVersion")),
        "Docker": f"{engine.get('ServerVersion')}, cgroup v{engine.get('CgroupVersion')}",
    }
    checks = (_governor, _turbo, _frequency, _aslr, _smt, _core_types, _battery, _emulation, _virtualisation)
    return (
        *(Finding(name=name, value=value, state="good") for name, value in identity.items()),
        *(_of_rule(rule) for rule in engines.traits(engine).values() if rule.name != CORE_TYPES),
        *(check(host) for check in checks),
        _room(
            "free disk",
            host.disk_free_bytes,
            MIN_DISK_GB,
            "Runs that write stop when it runs low.",
            "docker image prune",
        ),
        _room(
            "free memory",
            int(memory[1]) * 1024 if memory else 0,
            needed_bytes / 1e9,
            f"The run may take {needed_bytes / 1e9:.1f} GB more. Swapping or a killed worker spoils a trial.",
            "Close other programs, give Docker more memory, or lower SWIFTLAB_PROXY_CORES.",
        ),
    )
