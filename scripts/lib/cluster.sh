# shellcheck shell=bash
# Starts this checkout's cluster on addresses of its own, and explains why it did not start.

SERVICES=(storage1 storage2 storage3 memcached proxy-cpython proxy-pypy)

subnet_taken() {
    docker network ls --quiet | xargs docker network inspect --format '{{range .IPAM.Config}} {{.Subnet}}{{end}}' |
        grep -F " $1.0/" >/dev/null
}

# Usage: free_slot FIRST
free_slot() {
    local slot=$1
    while subnet_taken "10.213.$slot"; do slot=$((slot + 1)); done
    echo "$slot"
}

# Succeeds if this lab has no network yet, and another one has its addresses.
subnet_is_lost() {
    [ -z "$(docker network ls --quiet --filter "label=$PROJECT_LABEL=$COMPOSE_PROJECT_NAME")" ] && subnet_taken "$SWIFTLAB_SUBNET"
}

move_addresses() {
    local slot old=${SWIFTLAB_SUBNET##*.}
    [ -z "$(printenv SWIFTLAB_SUBNET)" ] ||
        die "Another Docker network uses $SWIFTLAB_SUBNET.0/24." "Set SWIFTLAB_SUBNET to three other octets."
    slot=$(free_slot 0)
    remember SWIFTLAB_SUBNET "10.213.$slot"
    [ "$SWIFTLAB_CPYTHON_PORT" != $((8080 + 2 * old)) ] || remember SWIFTLAB_CPYTHON_PORT $((8080 + 2 * slot))
    [ "$SWIFTLAB_PYPY_PORT" != $((8081 + 2 * old)) ] || remember SWIFTLAB_PYPY_PORT $((8081 + 2 * slot))
    say "Another lab has this one's addresses, so it now uses ports $SWIFTLAB_CPYTHON_PORT and $SWIFTLAB_PYPY_PORT (see .env)."
}

# Runs a Compose command that may make the lab's network, with its output in the log.
# Only that network holds the addresses, so another lab can take them up to the last moment.
compose_on_network() {
    local status
    while true; do
        ! subnet_is_lost || move_addresses
        compose "$@" >"$SCRATCH/log" 2>&1 </dev/null && return
        status=$?
        subnet_is_lost || return $status
    done
}

# Usage: services [OPTION...]   Lists the containers of this lab's services, as `docker ps` does.
services() {
    docker ps --filter "label=$PROJECT_LABEL=$COMPOSE_PROJECT_NAME" --filter label=com.docker.compose.oneoff=False "$@"
}

container_of() { services --all --quiet --filter "label=com.docker.compose.service=$1" | sed -n 1p; }

# Prints healthy, starting, unhealthy, paused, failed, or nothing for a service that has not been started.
state_of() {
    local id
    id=$(container_of "$1")
    [ -z "$id" ] || docker inspect "$id" --format \
        '{{if .State.Paused}}paused{{else if .State.Running}}{{if .State.Health}}{{.State.Health.Status}}{{end}}{{else if .State.ExitCode}}failed{{end}}'
}

# Served proxies end with memcached, but too late for Compose to remove their network.
stop_serving() {
    local id
    for id in $(docker ps -aq --filter "label=swiftlab.served-by=$COMPOSE_PROJECT_NAME"); do
        docker rm --force "$id" >/dev/null 2>&1 || true
        for _ in {1..50}; do docker inspect "$id" >/dev/null 2>&1 || break; sleep 0.2; done
    done
}

cluster_is_up() { [ "$(state_of proxy-pypy)" = healthy ]; }

# Starting or rebuilding anything would disturb the measurement, so this comes before either.
refuse_second_run() {
    local id status=0
    # A run on memory storage may have no storage node, but it has its runner.
    id=$({ services --quiet --filter label=swiftlab.tier=storage &&
        docker ps --quiet --filter "label=$PROJECT_LABEL=$COMPOSE_PROJECT_NAME" --filter label=swiftlab.tier=generator; } | sed -n 1p)
    [ -z "$id" ] || docker exec "$id" flock --shared --nonblock --conflict-exit-code 75 /var/lib/swiftlab/run.lock true \
        >/dev/null 2>&1 || status=$?
    [ $status != 75 ] || die "Another run is using this lab, and two at once would spoil both." "Wait for it to end, or stop it with Ctrl-C."
}

# Docker calls a paused container unhealthy, which would send its user to look for a bad configuration.
refuse_paused() {
    local paused
    paused=$(services --filter status=paused --format '{{.Label "com.docker.compose.service"}} {{.Names}}' |
        grep -E "^($(IFS='|' && echo "${SERVICES[*]}")) " | sort) || return 0
    die "$(awk '{printf "%sThe service %s is paused, so it answers no requests.", (NR > 1 ? " " : ""), $1}' <<<"$paused")" \
        "Run 'docker unpause$(awk '{printf " %s", $2}' <<<"$paused")', and then this command again."
}

# After `docker unpause`, a container stays unhealthy until its next health check, though none has failed.
await_unpaused() {
    local id
    for id in $(services --quiet --filter status=running --filter health=unhealthy); do
        while [ "$(docker inspect "$id" --format '{{.State.Status}} {{.State.Health.Status}} {{.State.Health.FailingStreak}}')" = "running unhealthy 0" ]; do
            sleep 0.5
        done
    done
}

explain_service() {
    local service=$1 id
    refuse_paused
    id=$(container_of "$service")
    docker logs --tail 25 "$id" >"$SCRATCH/log" 2>&1 || true
    [ "$2" != failed ] || die_with_log "The service $service ended while starting." "Its last lines, above, give the cause."
    docker inspect "$id" --format '{{range .State.Health.Log}}{{.Output}}{{end}}' | tail -n 2 >>"$SCRATCH/log"
    die_with_log "The service $service did not become healthy." \
        "Undo recent changes to swift-conf/ or compose.yaml, or give Docker more memory. '$TYPED logs $service' shows more."
}

explain_failed_start() {
    local service state port
    if grep -qi 'port is already allocated\|address already in use\|ports are not available' "$SCRATCH/log"; then
        port=$(sed -n 's/.*127\.0\.0\.1:\([0-9][0-9]*\).*/\1/p' "$SCRATCH/log" | sed -n 1p)
        die "Port $port on 127.0.0.1 is in use." \
            "Stop what listens there, or choose other ports with SWIFTLAB_CPYTHON_PORT and SWIFTLAB_PYPY_PORT in .env."
    fi
    check_log_for_full_disk
    for service in layout rings "${SERVICES[@]}"; do
        state=$(state_of "$service")
        # The layout fails only on a wish for CPUs that cannot be met, which is bad input.
        if [ "$service/$state" = layout/failed ]; then
            docker logs --tail 2 "$(container_of layout)" >&2
            exit 2
        fi
        case $state in failed | unhealthy) explain_service "$service" "$state" ;; esac
    done
    die_with_log "The cluster did not start." "The lines above say why. '$TYPED down' gives a fresh start and keeps the data."
}

# Prints what changes whenever `compose up` would have something to do. It reruns the layout and the rings too.
describe_cluster() {
    {
        services --quiet --filter health=healthy | sort
        compose config 2>&1 </dev/null || true
        docker info --format '{{.NCPU}}'
        fingerprint "$SWIFTLAB_MEMCACHED_BASE $(echo "$SWIFTLAB_IMAGES"-{runner,swift:{cpython,pypy,"$SWIFTLAB_STORAGE_VARIANT"}})" swift-conf
    } | cksum
}

# The runner builds every variant but the standing proxies' two.
build_storage_variant() {
    [ "$SWIFTLAB_STORAGE_VARIANT" != cpython ] || return 0
    make_runner build "$SWIFTLAB_STORAGE_VARIANT"
    follow_runner >&2
}

start_cluster() {
    local service state note=/dev/shm/started-as
    refuse_paused
    await_unpaused
    build_storage_variant
    if cluster_is_up; then
        [ "$(describe_cluster)" != "$(docker exec "$(container_of storage1)" cat $note 2>/dev/null)" ] || return 0
    else
        say "Starting the cluster"
    fi
    compose_on_network up --detach --no-build "${SERVICES[@]}" || explain_failed_start
    for service in "${SERVICES[@]}"; do
        # The health check's own limits end this wait.
        while state=$(state_of "$service") && [ "$state" = starting ]; do sleep 0.5; done
        [ "$state" = healthy ] || explain_service "$service" "${state:-failed}"
    done
    # The note is kept in a container's memory, so that it cannot outlast the cluster.
    describe_cluster | docker exec --interactive "$(container_of storage1)" tee $note >/dev/null
}
