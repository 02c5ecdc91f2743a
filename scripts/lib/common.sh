# shellcheck shell=bash
# What every launcher needs: messages, settings, Docker and Compose. Works with the bash 3.2 of macOS.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
SCRATCH=$(mktemp -d) || {
    echo "error: No temporary folder can be made, most likely because the disk is full. Free some space." >&2
    exit 1
}
trap 'rm -rf "$SCRATCH"' EXIT

say() { printf '%s\n' "$*" >&2; }

# Usage: die CAUSE REMEDY [STATUS]
die() {
    printf 'error: %s\n  %s\n' "$1" "$2" >&2
    exit "${3:-1}"
}

check_log_for_full_disk() {
    ! grep -qi 'no space left on device\|enough free space' "$SCRATCH/log" ||
        die "Docker's disk is full." "Free at least 5 GB ('docker system df' shows what uses it) and try again."
}

die_with_log() {
    tail -n 25 "$SCRATCH/log" | sed 's/^/  | /' >&2
    check_log_for_full_disk
    die "$@"
}

# Usage: step TITLE REMEDY COMMAND...   The command's output is shown only if it fails.
step() {
    local title=$1 remedy=$2 began=$SECONDS
    shift 2
    say "$title"
    "$@" >"$SCRATCH/log" 2>&1 </dev/null || die_with_log "$title failed." "$remedy"
    say "$title: done in $((SECONDS - began)) s"
}

# Usage: for_each_at_once FUNCTION "WORDS"   Builds mostly wait on disk and network, so they overlap well.
for_each_at_once() {
    local word pid pids='' status=0
    for word in $2; do
        mkdir -p "$SCRATCH/$word"
        SCRATCH=$SCRATCH/$word "$1" "$word" &
        pids+=" $!"
    done
    # Background jobs ignore Ctrl-C.
    trap 'for pid in $pids; do pkill -P "$pid"; kill "$pid"; done 2>/dev/null; exit 130' INT TERM
    for pid in $pids; do wait "$pid" || status=$?; done
    trap - INT TERM
    [ "$status" = 0 ] || exit "$status"
}

# The value that the user or an earlier launch gave, with Compose's precedence: environment, then .env.
given() {
    if [ -n "${!1:-}" ]; then
        printf '%s' "${!1}"
    elif [ -f "$ROOT/.env" ]; then
        tr -d '\r' <"$ROOT/.env" | sed -n "s/^\(export \)\{0,1\} *$1 *= *//p" | tail -n 1 |
            sed -e 's/[[:space:]]\{1,\}#.*//' -e 's/[[:space:]]*$//' -e "s/^[\"']//" -e "s/[\"']\$//"
    fi
}

is_set() { [ -n "$(given "$1")" ]; }

# Defaults stand once, in compose.yaml.
setting() {
    if is_set "$1"; then
        given "$1"
    else
        sed -n "s/.*\${$1:-\([^}]*\)}.*/\1/p" "$ROOT/compose.yaml" | head -n 1
    fi
}

# Records a choice where a bare `docker compose` finds it too.
remember() {
    { [ ! -f "$ROOT/.env" ] || sed "/^$1=/d" "$ROOT/.env" | awk 1; printf '%s=%s\n' "$1" "$2"; } >"$SCRATCH/env"
    cat "$SCRATCH/env" >"$ROOT/.env" ||
        die "$ROOT/.env cannot be written." "Make the checkout writable, or free some disk space."
}

require_docker() {
    command -v docker >/dev/null ||
        die "Docker is not installed." "Install Docker Engine 20.10 or later, or Docker Desktop, and try again."
    docker version >"$SCRATCH/log" 2>&1 && return
    ! grep -qi 'permission denied' "$SCRATCH/log" ||
        die "This user may not use Docker." "Join the docker group (sudo usermod -aG docker \$USER) and log in again."
    die "The Docker engine does not answer." \
        "Start it (sudo systemctl start docker, or open Docker Desktop), and check DOCKER_HOST if you set it."
}

find_compose() {
    if docker compose version >/dev/null 2>&1; then
        COMPOSE=(docker compose)
    elif command -v docker-compose >/dev/null; then
        COMPOSE=(docker-compose)
        case $(docker-compose version --short) in
            1.29.* | [2-9]* | v[2-9]*) ;;
            *) die "This docker-compose is older than 1.29." "Install the Docker Compose plugin." ;;
        esac
    else
        die "Docker Compose is not installed." "Install the Docker Compose plugin, or docker-compose 1.29."
    fi
    COMPOSE+=(--project-directory "$ROOT" -f "$ROOT/compose.yaml")
    [ ! -f "$ROOT/compose.override.yaml" ] || COMPOSE+=(-f "$ROOT/compose.override.yaml")
}

compose() { "${COMPOSE[@]}" "$@"; }
