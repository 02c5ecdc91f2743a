# The lab. docs/reference/configuration.md explains each variable; it must load in Compose 1.29 and in 2 or later.

# The shape of a proxy: ten pinned cores, with a worker on each, under a cgroup CPU limit.
# Change it here or in .env. It holds for the standing proxies, and for the fresh ones that a run starts.
x-shape: &shape
  # The pinning, such as 0-9. Docker refuses CPUs that a host lacks, so when this is empty the service
  # `layout` fills it in before the proxies start: 0-9 on a host of 14 CPUs or more, and about half of a
  # smaller one. Storage, memcached and the load generator get the other CPUs. Compose 1.29 makes the
  # containers too late for that, so there the proxies pin themselves, and a run pins the rest.
  cpuset: &cpuset ${SWIFTLAB_PROXY_CPUSET:-}
  # The CPU limit in cores, such as 2.5. With 0 a standing proxy has its whole cpuset, and a run finds the
  # limit at which the proxy, and not storage, is the bottleneck.
  cpus: &quota ${SWIFTLAB_PROXY_QUOTA:-0}

# Every service that depends on the layout carries these, so that changing one recreates it.
x-layout: &layout
  # The size of the cpuset that `layout` chooses. A plain number is exact, and "up to" fits the host.
  SWIFTLAB_PROXY_CORES: ${SWIFTLAB_PROXY_CORES:-up to 10}
  SWIFTLAB_PROXY_CPUSET: *cpuset
  SWIFTLAB_CPUS: ${SWIFTLAB_CPUS:-}

x-service: &service
  # A restart would hide a crash in the middle of a measurement.
  restart: "no"
  init: true
  stop_grace_period: 5s

# SELinux would hide the checkout's folders and the socket, and relabelling them would change them for good.
x-unlabelled: &unlabelled
  security_opt: [label=disable]

# Docker probes at one fixed interval, and each probe costs a process start. So a probe that follows
# a success sleeps first: quick at start-up, then once in five minutes.
x-healthcheck: &healthcheck
  test:
    - CMD
    - bash
    - -c
    - |
      rm /dev/shm/healthy 2>/dev/null && sleep 300
      for port in $$HEALTH_PORTS; do
        exec 3<>/dev/tcp/127.0.0.1/$$port || exit 1
        printf "$${HEALTH_ASK:-GET /healthcheck HTTP/1.0\r\n}\r\n" >&3
        read -r -t 10 reply <&3
        [[ $$reply =~ 200.OK|^VERSION ]] || { echo "port $$port answered: $$reply"; exit 1; }
      done
      touch /dev/shm/healthy
  interval: 1s
  timeout: 340s
  # Nine storage servers on PyPy 3 take minutes to start on one core.
  start_period: 300s
  retries: 3

x-swift: &swift
  <<: [*service, *unlabelled]
  image: ${SWIFTLAB_IMAGES:-swiftlab}-swift:cpython
  pull_policy: never
  cap_drop: [ALL]

x-build: &build
  context: .
  dockerfile: images/swift/Dockerfile

x-debian-base: &debian-base
  DEBIAN_BASE: ${SWIFTLAB_DEBIAN_BASE:-debian:trixie-slim}

x-storage: &storage
  <<: *swift
  image: ${SWIFTLAB_IMAGES:-swiftlab}-swift:${SWIFTLAB_STORAGE_VARIANT:-cpython}
  command: [serve, storage]
  environment:
    <<: *layout
    HEALTH_PORTS: 6200 6201 6202
  healthcheck: *healthcheck
  labels: {swiftlab.tier: storage}
  depends_on:
    layout: {condition: service_completed_successfully}
    rings: {condition: service_completed_successfully}

x-cluster: &cluster
  storage1: {condition: service_healthy}
  storage2: {condition: service_healthy}
  storage3: {condition: service_healthy}
  memcached: {condition: service_healthy}

x-proxy: &proxy
  <<: [*swift, *shape]
  command: [serve, proxy]
  environment:
    <<: *layout
    HEALTH_PORTS: "8080"
  healthcheck: *healthcheck
  labels: {swiftlab.tier: proxy}
  volumes:
    - &conf ./swift-conf:/etc/swift-conf:ro
    - &rings rings:/etc/swift:ro
    - &state state:/var/lib/swiftlab:ro
  depends_on: *cluster

x-runner-image: &runner-image
  <<: [*service, *unlabelled]
  image: ${SWIFTLAB_IMAGES:-swiftlab}-runner
  pull_policy: never

# Swift opens one connection to storage for each request, which would use up the stock port range.
x-ports: &many-ports
  net.ipv4.ip_local_port_range: 10000 64999
  net.ipv4.tcp_tw_reuse: "1"

services:
  # Divides the host's CPUs between the tiers, and pins them. It is never pinned itself, so it sees them all.
  layout:
    <<: *runner-image
    build:
      context: .
      dockerfile: images/runner/Dockerfile
      args: *debian-base
    entrypoint: [python, -P, -m, swiftlab.app.layout]
    environment: *layout
    labels: {swiftlab.tier: layout}
    network_mode: none
    volumes:
      - ./src:/lab/src:ro
      - state:/var/lib/swiftlab
      - &socket ${SWIFTLAB_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

  rings:
    <<: *swift
    build:
      <<: *build
      args:
        <<: *debian-base
        RUNTIME_BASE: ${SWIFTLAB_CPYTHON_BASE:-python:2.7.18-buster}
        PYTHON: python
    # Addresses, since a host name in a ring costs the proxy a look-up on every request.
    command:
      - build-rings
      - &storage1 ${SWIFTLAB_SUBNET:-10.213.0}.11
      - &storage2 ${SWIFTLAB_SUBNET:-10.213.0}.12
      - &storage3 ${SWIFTLAB_SUBNET:-10.213.0}.13
    network_mode: none
    volumes: [*conf, "rings:/etc/swift"]

  storage1:
    <<: *storage
    volumes: [*conf, *rings, *state, "storage1:/srv/node"]
    networks: {default: {ipv4_address: *storage1}}

  storage2:
    <<: *storage
    volumes: [*conf, *rings, *state, "storage2:/srv/node"]
    networks: {default: {ipv4_address: *storage2}}

  storage3:
    <<: *storage
    volumes: [*conf, *rings, *state, "storage3:/srv/node"]
    networks: {default: {ipv4_address: *storage3}}

  memcached:
    <<: *service
    image: ${SWIFTLAB_MEMCACHED_BASE:-memcached:1.6}
    # Each proxy worker may open 256 connections, and the stock limit is 1,024 in all.
    command: [memcached, --memory-limit=64, --conn-limit=16384]
    ulimits: &many-files
      nofile: {soft: 20000, hard: 20000}
    environment:
      HEALTH_PORTS: "11211"
      HEALTH_ASK: version
    healthcheck: *healthcheck
    labels: {swiftlab.tier: memcached}
    cap_drop: [ALL]

  proxy-cpython:
    <<: *proxy
    sysctls: *many-ports
    ports: ["127.0.0.1:${SWIFTLAB_CPYTHON_PORT:-8080}:8080"]

  proxy-pypy:
    <<: *proxy
    image: ${SWIFTLAB_IMAGES:-swiftlab}-swift:pypy
    build:
      <<: *build
      args:
        <<: *debian-base
        RUNTIME_BASE: ${SWIFTLAB_PYPY_BASE:-pypy:2.7-bullseye}
        PYTHON: pypy
    sysctls: *many-ports
    ports: ["127.0.0.1:${SWIFTLAB_PYPY_PORT:-8081}:8080"]

  # For `swiftlab serve keystone-auth` and your own clients. A run starts a fresh one for each trial.
  keystone:
    <<: *swift
    profiles: [keystone]
    image: ${SWIFTLAB_IMAGES:-swiftlab}-keystone
    build:
      context: .
      dockerfile: images/keystone/Dockerfile
      args:
        BASE: ${SWIFTLAB_IMAGES:-swiftlab}-swift:cpython
    command: [python, -m, swiftlab_keystone, "0.0.0.0:5000", "1"]
    environment:
      HEALTH_PORTS: "5000"
    healthcheck: *healthcheck
    labels: {swiftlab.tier: keystone}
    ports: ["127.0.0.1::5000"]

  runner:
    <<: *runner-image
    command: [run, "${SWIFTLAB_EXPERIMENT:-read}", --preset, "${SWIFTLAB_PRESET:-quick}"]
    # Time to save a partial run and put the cluster back.
    stop_grace_period: 60s
    working_dir: /lab
    environment:
      <<: *layout
      SWIFTLAB_PROXY_QUOTA: *quota
      SWIFTLAB_MEMORY_GB: ${SWIFTLAB_MEMORY_GB:-}
      SWIFTLAB_IMAGES: ${SWIFTLAB_IMAGES:-swiftlab}
      SWIFTLAB_DEBIAN_MIRROR: ${SWIFTLAB_DEBIAN_MIRROR:-}
    labels: {swiftlab.tier: generator}
    ulimits: *many-files
    # Telemetry reads the other containers' counters from /proc and the cgroup tree.
    pid: host
    # Docker adds no init to the host's process namespace, and Podman refuses to be asked for one.
    init: false
    volumes:
      - .:/lab
      - state:/var/lib/swiftlab
      - /sys/fs/cgroup:/host/cgroup:ro
      - *socket
    depends_on:
      <<: *cluster
      proxy-cpython: {condition: service_healthy}
      proxy-pypy: {condition: service_healthy}

networks:
  default:
    ipam:
      config:
        - subnet: ${SWIFTLAB_SUBNET:-10.213.0}.0/24
          # Keeps other containers off the address of a stopped storage node.
          ip_range: ${SWIFTLAB_SUBNET:-10.213.0}.128/25
          gateway: ${SWIFTLAB_SUBNET:-10.213.0}.1

volumes:
  rings:
  state:
  storage1:
  storage2:
  storage3:
