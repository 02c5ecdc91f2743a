# shellcheck shell=bash
# Shows the user's folders to a container at their own paths, so that paths work as typed and read the
# same in messages. Fills $MOUNTS with Docker's options.

MOUNTS=(-e SWIFTLAB_LAUNCHED=1)

mount_folder() {
    case $1 in
        *:*) die "Docker cannot mount $1, because of the colon in its name." "Use another folder." 2 ;;
        / | /bin | /dev | /etc | /lab | /lib | /opt | /proc | /sys | /usr | /usr/bin | /usr/lib | /usr/local | /usr/local/bin | /var | /var/lib)
            die "The runner cannot work directly in $1." "Use a folder inside it, or elsewhere." 2 ;;
    esac
    case "${MOUNTS[*]} " in *" $1:$1 "*) ;; *) MOUNTS+=(--volume "$1:$1") ;; esac
}

# The current folder, and the folder of each argument that is a path outside it.
mount_arguments() {
    local argument folder
    mount_folder "$PWD"
    for argument; do
        argument=${argument#--*=}
        case $argument in -[!-]*) argument=${argument#-?} ;; esac
        case $argument in /dev/*) continue ;; /* | *../* | ..) ;; *) continue ;; esac
        folder=$argument
        while [ ! -d "$folder" ]; do folder=$(dirname -- "$folder"); done
        folder=$(cd -- "$folder" && pwd)
        # The mount would be the whole host; the runner will report that the path is not there.
        [ "$folder" = / ] || mount_folder "$folder"
    done
}

# Who the files that a container writes should belong to, as it must name them.
owner() {
    case $(docker info --format '{{.SecurityOptions}}') in
        # Rootless Docker already maps the container's root to this user.
        *rootless*) echo 0:0 ;;
        *) echo "${SUDO_UID:-$(id -u)}:${SUDO_GID:-$(id -g)}" ;;
    esac
}
