# The settings that the launchers ask Compose for, so that both read .env and the environment alike.
# Nothing is started from this file. They are written as profiles because `config --profiles` prints
# those as plain lines in Compose 1.29 as well as in 2 and later. The defaults are those of compose.yaml.
services:
  settings:
    image: none
    profiles:
      - COMPOSE_PROJECT_NAME=${COMPOSE_PROJECT_NAME:-}
      - SWIFTLAB_IMAGES=${SWIFTLAB_IMAGES:-}
      - SWIFTLAB_EXPERIMENT=${SWIFTLAB_EXPERIMENT:-read}
      - SWIFTLAB_PRESET=${SWIFTLAB_PRESET:-quick}
      - SWIFTLAB_SUBNET=${SWIFTLAB_SUBNET:-10.213.0}
      - SWIFTLAB_CPYTHON_PORT=${SWIFTLAB_CPYTHON_PORT:-8080}
      - SWIFTLAB_PYPY_PORT=${SWIFTLAB_PYPY_PORT:-8081}
      - SWIFTLAB_CPUS=${SWIFTLAB_CPUS:-}
      - SWIFTLAB_PROXY_CORES=${SWIFTLAB_PROXY_CORES:-up to 10}
      - SWIFTLAB_PROXY_CPUSET=${SWIFTLAB_PROXY_CPUSET:-}
      - SWIFTLAB_PROXY_QUOTA=${SWIFTLAB_PROXY_QUOTA:-0}
      - SWIFTLAB_MEMORY_GB=${SWIFTLAB_MEMORY_GB:-}
      - SWIFTLAB_STORAGE_VARIANT=${SWIFTLAB_STORAGE_VARIANT:-cpython}
      - SWIFTLAB_DOCKER_SOCKET=${SWIFTLAB_DOCKER_SOCKET:-/var/run/docker.sock}
      - SWIFTLAB_DEBIAN_MIRROR=${SWIFTLAB_DEBIAN_MIRROR:-}
      - SWIFTLAB_DEBIAN_BASE=${SWIFTLAB_DEBIAN_BASE:-debian:trixie-slim}
      - SWIFTLAB_MEMCACHED_BASE=${SWIFTLAB_MEMCACHED_BASE:-memcached:1.6}
      - SWIFTLAB_CPYTHON_BASE=${SWIFTLAB_CPYTHON_BASE:-python:2.7.18-buster}
      - SWIFTLAB_PYPY_BASE=${SWIFTLAB_PYPY_BASE:-pypy:2.7-bullseye}
      # A stand-in never takes the place of a base that was asked for by name.
      - NAMED_BASES=${SWIFTLAB_DEBIAN_BASE:-} ${SWIFTLAB_MEMCACHED_BASE:-} ${SWIFTLAB_CPYTHON_BASE:-} ${SWIFTLAB_PYPY_BASE:-}
