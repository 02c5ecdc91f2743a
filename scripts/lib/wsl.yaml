# The launcher adds this under Docker Desktop on WSL, where a mount of /sys/fs/cgroup may show the user's
# distribution and not the engine. The runner's own /sys/fs/cgroup then has every container. Compose 1.29 lacks the key.
services:
  runner:
    cgroup: host
