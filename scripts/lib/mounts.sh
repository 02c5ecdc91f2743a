# shellcheck shell=bash disable=SC2034  # The other files use its variables.
# Shows the user's files to a container at their own paths, so that paths work as typed and read the
# same in messages. Fills $MOUNTS and $VARIABLES with Docker's options, and sets $NETWORK.

MOUNTS=()
VARIABLES=(-e SWIFTLAB_LAUNCHED=1 -e "SWIFTLAB_USER_HOME=${HOME:-}")
NETWORK=lab
# With memory storage, only the runtimes in $IMAGES are built, and of the cluster only memcached is started.
STORAGE=real IMAGES=''
# With a rig nothing is started here. Each of its engines behind SSH has a line, which begins with a newline.
TUNNELS=''
# SELinux would deny a container the user's folders, and relabelling would change them for good.
UNLABELLED=(--security-opt label=disable)

# Usage: mount_path SOURCE TARGET rw|ro
mount_path() {
    local known
    case $1$2 in *:*) die "Docker cannot mount $1, because of the colon in its name." "Use another name." 2 ;; esac
    case $2 in
        / | /bin | /dev | /etc | /lab | /lib | /opt | /proc | /sys | /usr | /usr/bin | /usr/lib | /usr/local | /usr/local/bin | /var | /var/lib)
            die "The runner cannot work directly in $2." "Use a folder inside it, or elsewhere." 2 ;;
    esac
    for known in ${MOUNTS[@]+"${MOUNTS[@]}"}; do
        [[ $known != *:"$2":r[ow] ]] || return 0
    done
    MOUNTS+=(--volume "$1:$2:$3")
}

# The whole host is never mounted. The runner will report that the path is not there.
mount_folder() { [ "$1" = / ] || mount_path "$1" "$1" rw; }

# Mounts the current folder, and the folder of each argument that is a path outside it or leads there by a link.
mount_arguments() {
    local argument path folder here
    here=$(pwd -P)
    mount_path "$PWD" "$PWD" rw
    for argument; do
        argument=${argument#--*=}
        case $argument in -[!-]*) argument=${argument#-?} ;; esac
        case $argument in /dev/*) continue ;; esac
        path=$argument
        while [ ! -e "$path" ]; do path=$(dirname -- "$path"); done
        folder=$(readlink -f -- "$path" 2>/dev/null) || folder=$here
        [ -d "$folder" ] || folder=$(dirname -- "$folder")
        case $folder/ in "$here"/*) ;; *) mount_folder "$folder" ;; esac

        case $argument in /* | *../* | ..) ;; *) continue ;; esac
        [ -d "$path" ] || path=$(dirname -- "$path")
        mount_folder "$(cd -- "$path" && pwd)"
    done
}

# Usage: meet_need KIND NAME TARGET   src/swiftlab/app/needs.py describes the kinds.
meet_need() {
    case $1 in
        file) [ ! -f "$2" ] || mount_path "$(cd -P -- "$(dirname -- "$2")" && pwd)/${2##*/}" "$3" ro ;;
        folder) [ ! -d "$2" ] || mount_path "$(cd -P -- "$2" && pwd)" "$3" ro ;;
        variable) VARIABLES+=(-e "$2") ;;
        network) NETWORK=$2 ;;
        storage) STORAGE=$2 ;;
        image) IMAGES+=" $2" ;;
        tunnel) TUNNELS+=$'\n'$2 ;;
    esac
}

# Usage: meet_needs PROGRAM ARGUMENT...   Asks the runner what a command needs beyond its arguments.
# A file that it then sees may name others, so it is asked again after each new mount.
meet_needs() {
    local kind name target mounted=0 given=("${VARIABLES[@]}") offered=(-e XDG_CONFIG_HOME)
    # Variables go by name alone, which keeps their values off Docker's command line.
    for name in $(compgen -e ST_; compgen -e OS_; compgen -e AWS_); do offered+=(-e "$name"); done
    while [ ${#MOUNTS[@]} != "$mounted" ]; do
        mounted=${#MOUNTS[@]} VARIABLES=("${given[@]}") IMAGES='' TUNNELS=''
        docker run --rm --network none --log-driver none --workdir "$PWD" "${MOUNTS[@]}" \
            --volume "$ROOT/src:/lab/src:ro" --volume "$ROOT/scenarios:/lab/scenarios:ro" \
            --volume "$ROOT/swift-conf:/lab/swift-conf:ro" \
            "${UNLABELLED[@]}" "${given[@]}" "${offered[@]}" \
            --entrypoint python "$SWIFTLAB_IMAGES-runner" -P -m swiftlab.app.needs "$@" \
            >"$SCRATCH/needs" 2>"$SCRATCH/log" </dev/null || die_with_log "The runner did not start." "The lines above say why."
        while IFS= read -r -d '' kind && IFS= read -r -d '' name && IFS= read -r -d '' target; do
            meet_need "$kind" "$name" "$target"
        done <"$SCRATCH/needs"
    done
}

# Prints the user and group that should own what a container writes, as the container must name them.
owner() {
    # Rootless engines and Docker Desktop for Linux map the container's root to this user, and other ids to strangers.
    if engine_has 'name=rootless|"rootless": ?true' || { on_docker_desktop && [ "$(host_kind)" = linux ]; }; then
        echo 0:0
    else
        echo "${SUDO_UID:-$(id -u)}:${SUDO_GID:-$(id -g)}"
    fi
}
