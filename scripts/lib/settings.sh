# shellcheck shell=bash
# Finds Docker and Compose, and sets a shell variable for each setting in settings.yaml.

PROJECT_LABEL=com.docker.compose.project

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
    else
        die "Docker Compose is not installed." "Install the Docker Compose plugin, or docker-compose 1.29."
    fi
    COMPOSE_FILES=(-f "$ROOT/compose.yaml")
    [ ! -f "$ROOT/compose.override.yaml" ] || COMPOSE_FILES+=(-f "$ROOT/compose.override.yaml")
}

compose() { "${COMPOSE[@]}" --project-directory "$ROOT" "${COMPOSE_FILES[@]}" "$@"; }

explain_unread_settings() {
    case $("${COMPOSE[@]}" version --short 2>/dev/null) in
        1.? | 1.?.* | 1.1?.* | 1.2[0-8].*) die "This docker-compose is older than 1.29." "Install the Docker Compose plugin." ;;
    esac
    die "Compose cannot read the settings: $(tail -n 1 "$SCRATCH/log")" \
        "Correct $ROOT/.env. It must be saved as UTF-8, with one NAME=value on each line." 2
}

load_settings() {
    # Compose 2 fills in a missing project name from the folder's. This folder's name shows when it has.
    local line folder=$SCRATCH/swiftlab-unnamed
    local options=(--project-directory "$folder" -f "$ROOT/scripts/lib/settings.yaml")
    mkdir "$folder"
    [ ! -f "$ROOT/.env" ] || options+=(--env-file "$ROOT/.env")
    "${COMPOSE[@]}" "${options[@]}" config --profiles >"$SCRATCH/settings" 2>"$SCRATCH/log" </dev/null ||
        explain_unread_settings
    while IFS= read -r line; do
        # An assignment, since `printf -v` in bash 3.2 leaves a variable unset for an empty value.
        [[ ! $line =~ ^(COMPOSE|SWIFTLAB|NAMED)_[A-Z_]+= ]] || eval "${line%%=*}=\${line#*=}"
    done <"$SCRATCH/settings"
    [ "$COMPOSE_PROJECT_NAME" != swiftlab-unnamed ] || COMPOSE_PROJECT_NAME=
}

# Usage: remember NAME VALUE   Records a choice where a bare `docker compose` finds it too. The last line wins.
remember() {
    local gap=''
    [ -z "$(tail -c 1 "$ROOT/.env" 2>/dev/null)" ] || gap=$'\n'
    printf '%s%s=%s\n' "$gap" "$1" "$2" >>"$ROOT/.env" ||
        die "$ROOT/.env cannot be written." "Make the checkout writable, or free some disk space."
    printf -v "$1" %s "$2"
}

# Compose names a project after its folder, so two checkouts called "swiftlab" would share one lab.
claim_name() {
    local name
    if [ -z "$COMPOSE_PROJECT_NAME" ]; then
        # A bare `docker compose up` may have started this checkout's lab already.
        name=$(docker ps -a --filter "label=$PROJECT_LABEL.working_dir=$ROOT" --format "{{.Label \"$PROJECT_LABEL\"}}" | sed -n 1p)
        remember COMPOSE_PROJECT_NAME "${name:-swiftlab-$(printf '%s' "$ROOT" | cksum | cut -d ' ' -f 1)}"
    fi
    [ -n "$SWIFTLAB_IMAGES" ] || remember SWIFTLAB_IMAGES "$COMPOSE_PROJECT_NAME"
}

# A rootless engine's socket is not at the usual path. Docker Desktop's is, inside its VM.
find_socket() {
    [ "$SWIFTLAB_DOCKER_SOCKET" = /var/run/docker.sock ] || return 0
    local endpoint=${DOCKER_HOST:-$(docker context inspect --format '{{.Endpoints.docker.Host}}' 2>/dev/null || true)}
    case $endpoint in unix:///run/user/*) remember SWIFTLAB_DOCKER_SOCKET "${endpoint#unix://}" ;; esac
}

open_lab() {
    require_docker
    find_compose
    load_settings
    claim_name
    find_socket
}
