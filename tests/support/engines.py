"""What different engines answer to `docker info`, cut down to the fields that the lab reads."""

DOCKER = {
    "OSType": "linux",
    "OperatingSystem": "Debian GNU/Linux 13 (trixie)",
    "Name": "bench",
    "KernelVersion": "6.12.0-amd64",
    "Architecture": "x86_64",
    "MemTotal": 16 * 10**9,
    "CgroupDriver": "systemd",
    "CPUSet": True,
    "CpuCfsQuota": True,
    "SecurityOptions": ["name=seccomp,profile=builtin", "name=cgroupns"],
}
ROOTLESS = DOCKER | {"SecurityOptions": ["name=rootless"]}
NO_CONTROLLERS = {"CPUSet": False, "CpuCfsQuota": False}
DESKTOP = DOCKER | {"OperatingSystem": "Docker Desktop", "KernelVersion": "6.10.14-linuxkit"}
PODMAN = DOCKER | NO_CONTROLLERS | {"ProductLicense": "Apache-2.0", "Architecture": "amd64"}

# Each engine, with the state and value of every finding that it should get from the shared rules.
ENGINES = {
    "docker": (DOCKER, {}),
    "rootless and delegated": (ROOTLESS, {}),
    "rootless without cpuset": (ROOTLESS | {"CPUSet": False}, {"CPU limits": ("fails", "not delegated")}),
    "rootless without cpu": (ROOTLESS | {"CpuCfsQuota": False}, {"CPU limits": ("fails", "not delegated")}),
    "rootless on cgroup v1": (
        ROOTLESS | NO_CONTROLLERS | {"CgroupDriver": "none"},
        {"CPU limits": ("fails", "no cgroups")},
    ),
    "kernel without cpuset": (DOCKER | {"CPUSet": False}, {"CPU limits": ("fails", "no controller")}),
    "windows containers": (
        DOCKER | NO_CONTROLLERS | {"OSType": "windows"},
        {"CPU limits": ("fails", "Windows containers")},
    ),
    "selinux": (DOCKER | {"SecurityOptions": ["name=selinux"]}, {"SELinux": ("note", "on")}),
    "podman": (PODMAN, {"CPU limits": ("good", "Podman as root"), "engine": ("warning", "Podman")}),
    "rootless podman": (
        PODMAN | {"SecurityOptions": ["name=rootless", "name=selinux"]},
        {
            "CPU limits": ("unknown", "not visible"),
            "engine": ("warning", "Podman"),
            "SELinux": ("note", "on"),
        },
    ),
    **{
        name: (info, {"core types": ("unknown", "not visible")})
        for name, info in {
            "desktop": DESKTOP,
            "colima": DOCKER | {"Name": "colima"},
            "orbstack": DOCKER | {"OperatingSystem": "OrbStack"},
            "engine in wsl": DOCKER | {"KernelVersion": "6.6.87.2-microsoft-standard-WSL2"},
        }.items()
    },
}
