# shellcheck shell=bash
# `scripts/test --vm`: runs tests/vm in a container that holds a scratch engine and an emulated guest.

# What a Docker engine needs inside a container. It gets none of the host's devices, and not the host's socket.
# `docker exec`, and so every health check, needs SYS_PTRACE to enter the namespaces of another user's process.
NESTING=(--cap-add SYS_ADMIN --cap-add NET_ADMIN --cap-add SYS_PTRACE --cgroupns private
    --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined)
VM_BASES='debian memcached cpython pypy'

save_bases() {
    local name variable
    mkdir "$SCRATCH/bases"
    for name in $VM_BASES; do
        variable=$(base_variable "$name")
        docker save --output "$SCRATCH/bases/$name.tar" "${!variable}"
    done
}

# Usage: test_vm [--keep] [PYTEST_ARGUMENT...]
test_vm() {
    open_lab
    # Without a name, the volume goes with the container.
    local image=$SWIFTLAB_IMAGES-vm volume=/vm logs=$ROOT/results/vm-logs
    [ "${1:-}" != --keep ] || { volume=$COMPOSE_PROJECT_NAME-vm:/vm && shift; }
    [ "$(docker version --format '{{.Server.Arch}}')" = amd64 ] ||
        die "The guest is an x86-64 machine, and this engine builds images for another kind." "Run --vm on an x86-64 host."

    # shellcheck disable=SC2086  # A list of words.
    prepare_bases $VM_BASES
    build_if_changed "$image" "$SWIFTLAB_DEBIAN_BASE" images/vm \
        docker build --force-rm --build-arg "DEBIAN_BASE=$SWIFTLAB_DEBIAN_BASE" -t "$image" -f "$ROOT/images/vm/Dockerfile" "$ROOT"
    save_bases
    rm -rf "$logs"
    mkdir -p "$logs"
    say "The logs of the build and of the guest go to results/vm-logs"
    # The tests run as root, and the user must be able to remove their logs.
    # shellcheck disable=SC2016  # For the container's shell.
    local tests='pytest -p no:cacheprovider -o testpaths=tests/vm -m vm --verbose "$@"; status=$?; chown -R "$0" /logs; exit $status'
    docker run --rm --init --env TINI_KILL_PROCESS_GROUP=1 "${NESTING[@]}" "${UNLABELLED[@]}" --workdir "$ROOT" --volume "$ROOT:$ROOT:ro" \
        --volume "$volume" --volume "$SCRATCH/bases:/bases:ro" --volume "$logs:/logs" \
        "$image" bash -c "$tests" "$(owner)" "$@"
}
