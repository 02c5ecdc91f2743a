# shellcheck shell=bash
# Loads the launchers' library.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
. "$ROOT/scripts/lib/bases.sh"
. "$ROOT/scripts/lib/build.sh"
. "$ROOT/scripts/lib/cluster.sh"
. "$ROOT/scripts/lib/mounts.sh"

open_lab() {
    require_docker
    find_compose
    claim_name
    claim_addresses
    # A rootless engine's socket is not at the usual path. Docker Desktop's is, inside its VM.
    if ! is_set SWIFTLAB_DOCKER_SOCKET; then
        local endpoint
        endpoint=${DOCKER_HOST:-$(docker context inspect --format '{{.Endpoints.docker.Host}}' 2>/dev/null || true)}
        case $endpoint in unix:///run/user/*) remember SWIFTLAB_DOCKER_SOCKET "${endpoint#unix://}" ;; esac
    fi
}
