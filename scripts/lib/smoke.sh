# shellcheck shell=bash
# `scripts/test --smoke`: checks the lab that is already running, and leaves it and its settings as they are.

# Sets $COMPOSE_PROJECT_NAME and $SWIFTLAB_IMAGES from the running lab. `open_lab` would write them to .env.
find_running_lab() {
    local image label=$PROJECT_LABEL.working_dir=$ROOT
    require_docker
    find_compose
    load_settings
    [ -z "$COMPOSE_PROJECT_NAME" ] || label=$PROJECT_LABEL=$COMPOSE_PROJECT_NAME
    COMPOSE_PROJECT_NAME=$(docker ps --filter "label=$label" --filter label=swiftlab.tier \
        --format "{{.Label \"$PROJECT_LABEL\"}}" | sed -n 1p)
    [ -n "$COMPOSE_PROJECT_NAME" ] ||
        die "This checkout's lab is not running, and --smoke starts none." "Start it with scripts/up or 'docker compose up'."
    image=$(docker inspect --format '{{.Config.Image}}' "$(container_of layout)" 2>/dev/null) || image=${SWIFTLAB_IMAGES:-swiftlab}
    SWIFTLAB_IMAGES=${image%-runner}
}

# Usage: test_smoke [PYTEST_ARGUMENT...]
test_smoke() {
    find_running_lab
    local runner=$SWIFTLAB_IMAGES-runner image=$SWIFTLAB_IMAGES-smoke
    build_if_changed "$image" "$runner" "images/smoke images/tests/requirements.txt" \
        docker build --force-rm --build-arg "RUNNER=$runner" -t "$image" -f "$ROOT/images/smoke/Dockerfile" "$ROOT"
    # The other tests import what this image lacks, so they are not even collected.
    docker run --rm --init --network host "${UNLABELLED[@]}" --workdir "$ROOT" --volume "$ROOT:$ROOT:ro" \
        --volume "$SWIFTLAB_DOCKER_SOCKET:/var/run/docker.sock" --env "COMPOSE_PROJECT_NAME=$COMPOSE_PROJECT_NAME" \
        --entrypoint pytest "$image" -p no:cacheprovider -o testpaths=tests/smoke -m smoke "$@"
}
