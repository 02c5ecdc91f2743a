# shellcheck shell=bash
# Runs one `swiftlab` command in the runner container, after building and starting what it needs.

# Compose mixes its own lines into a container's output, stops on a terminal that it may not read, and
# kills the container when the terminal closes. So it only makes the runner, and Docker runs it.
# `compose run` cannot make a container without starting it, so the first start ends at once, with this status.
MADE=75
ENTRY="mkdir /usr/lib/swiftlab/made 2>/dev/null && exit $MADE; exec python -P -m swiftlab \"\$@\""

# Usage: make_runner ARGUMENT...   Sets $RUNNER to the container's name.
make_runner() {
    RUNNER=$COMPOSE_PROJECT_NAME-runner-$$-$RANDOM
    local size status=0 options=(-T --no-deps --name "$RUNNER" --workdir "$PWD" --entrypoint sh "${VARIABLES[@]}"
        -e "SWIFTLAB_RUNNER=$RUNNER" -e "SWIFTLAB_OWNER=$(owner)" -e "SWIFTLAB_TYPED=$TYPED" ${MOUNTS[@]+"${MOUNTS[@]}"})
    # The container has no terminal of its own, so it is told about the user's.
    if [ -t 1 ] && [ -t 2 ]; then
        options+=(-e TTY_COMPATIBLE=1 -e "TERM=${TERM:-xterm}" -e "NO_COLOR=${NO_COLOR:-}")
        size=$(stty size <&2) && [ "${size#* }" != 0 ] && options+=(-e "LINES=${size% *}" -e "COLUMNS=${size#* }")
    fi
    compose_on_network run "${options[@]}" runner -c "$ENTRY" - "$@" || status=$?
    [ $status = $MADE ] || die_with_log "The runner did not start." "The lines above say why."
}

# Usage: interrupt_runner CONTAINER FOLLOWER_PID
# A closing terminal and `timeout` each send their signal twice, and a second one would skip the clean-up.
interrupt_runner() {
    trap '' INT TERM HUP
    # The runner takes TERM as Ctrl-C. It may not have started yet.
    until docker kill --signal TERM "$1" >/dev/null 2>&1 || ! kill -0 "$2" 2>/dev/null; do sleep 0.2; done
}

# Runs the container that make_runner made, shows its output, and returns its status.
follow_runner() {
    local follower runner=$RUNNER interrupted=false
    RUNNER=''
    # Job control shields the follower from the signals that the terminal sends.
    set -m
    {
        # This ends early if the terminal closes.
        docker start --attach "$runner" || true
        docker wait "$runner" >"$SCRATCH/status"
        docker rm "$runner" >/dev/null
    } </dev/null &
    set +m
    follower=$!
    trap 'interrupted=true; interrupt_runner "$runner" $follower' INT TERM HUP
    until wait; do trap 'interrupt_runner "$runner" $follower' INT; done
    exit_on_signals
    # An interrupted step must not be followed by the next one, even if it had just succeeded.
    ! $interrupted || [ "$(cat "$SCRATCH/status")" != 0 ] || return 130
    return "$(cat "$SCRATCH/status")"
}

# Bad input should not have to wait for a cluster.
check_input() {
    local status=0
    make_runner "$@" --dry-run
    follow_runner >"$SCRATCH/checked" 2>&1 || status=$?
    [ $status = 0 ] || { cat "$SCRATCH/checked" >&2; exit $status; }
}

start_for_memory_storage() {
    if [ -n "$IMAGES" ]; then
        cluster_is_up || check_input "$@"
        # shellcheck disable=SC2086  # A list of words.
        prepare_bases debian $IMAGES
        for_each_at_once build_image "$IMAGES"
    fi
    [ "$(state_of memcached)" != healthy ] || return 0
    refuse_paused
    prepare_bases debian memcached
    compose_on_network up --detach --no-build memcached || explain_failed_start
}

# Adds the Compose files that change the runner alone, for this command and this engine.
fit_runner() {
    local wsl=$ROOT/scripts/lib/wsl.yaml
    if [ "$NETWORK" = host ]; then
        COMPOSE_FILES+=(-f "$ROOT/compose.host.yaml")
        # The engine does not tell whether the setting is on.
        ! on_docker_desktop || say "On Docker Desktop, localhost means this machine only if host networking is on" \
            "(docs/how-to/existing-cluster.md)."
    fi
    if on_docker_desktop && [ "$(host_kind)" = wsl ] && compose -f "$wsl" config --quiet >/dev/null 2>&1 </dev/null; then
        COMPOSE_FILES+=(-f "$wsl")
    fi
}

# Usage: prepare_for_rig BUILDS ARGUMENT...   This machine only builds the images.
prepare_for_rig() {
    VARIABLES+=(-e "SWIFTLAB_STORAGE_VARIANT=$SWIFTLAB_STORAGE_VARIANT")
    open_tunnels
    COMPOSE_FILES+=(-f "$ROOT/compose.host.yaml")
    $1 || return 0
    have_image "$SWIFTLAB_IMAGES-swift:pypy" || check_input "${@:2}"
    build_lab
    build_storage_variant
    VARIABLES+=(-e "SWIFTLAB_MEMCACHED_BASE=$SWIFTLAB_MEMCACHED_BASE")
}

# Usage: launch COMMAND [ARGUMENT...]
launch() {
    local argument reads_inputs=false needs_cluster=false examines=false has_lab=false
    case $1 in
        run | profile | gate | bisect | capacity | tune | serve) reads_inputs=true needs_cluster=true ;;
        doctor) examines=true ;;
        rig) reads_inputs=true; [ "${2:-}" != up ] || needs_cluster=true ;;
    esac
    for argument; do
        case $argument in
            --help | -h | --dry-run | --stop) needs_cluster=false examines=false ;;
            --hosts | --hosts=*) reads_inputs=true ;;
        esac
    done

    mount_arguments "$@"
    if $needs_cluster; then
        preflight
        refuse_second_run
        # These may need less than the whole lab, which only the runner can tell.
        case "$* " in "gate "* | "bisect "* | "capacity "* | "tune "* | "rig "* | *" --against"* | *".toml "*) build_runner ;; *) build_lab; has_lab=true ;; esac
    else
        if $examines; then preflight --notes; fi
        build_runner
    fi
    if $reads_inputs; then meet_needs swiftlab "$@"; fi
    if [ "$STORAGE" = rig ]; then
        prepare_for_rig $needs_cluster "$@"
        needs_cluster=false
    elif $needs_cluster && [ "$STORAGE" = memory ]; then
        start_for_memory_storage "$@"
    elif $needs_cluster; then
        cluster_is_up || check_input "$@"
        $has_lab || build_lab
        start_cluster
    fi
    if $needs_cluster; then fit_runner; fi
    make_runner "$@"
    follow_runner
}
