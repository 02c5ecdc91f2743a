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

# The current folder, and the folder of each argument that is a path outside it or leads there by a link.
mount_arguments() {
    local argument path folder here
    here=$(pwd -P)
    mount_folder "$PWD"
    for argument; do
        argument=${argument#--*=}
        case $argument in -[!-]*) argument=${argument#-?} ;; esac
        case $argument in /dev/*) continue ;; esac
        path=$argument
        while [ ! -e "$path" ]; do path=$(dirname -- "$path"); done
        folder=$(readlink -f -- "$path" 2>/dev/null) || folder=$here
        [ -d "$folder" ] || folder=$(dirname -- "$folder")
        case $folder/ in "$here"/*) ;; *) mount_folder_unless_root "$folder" ;; esac

        case $argument in /* | *../* | ..) ;; *) continue ;; esac
        [ -d "$path" ] || path=$(dirname -- "$path")
        mount_folder_unless_root "$(cd -- "$path" && pwd)"
    done
}

# Usage: mount_named_folders FILE   Those that an experiment, or a saved plan, builds its variants from.
mount_named_folders() {
    local named here
    here=$(cd -- "$(dirname -- "$1")" && pwd)
    while IFS= read -r named; do
        case $named in \~ | \~/*) named=$HOME${named#\~} ;; /*) ;; *) named=$here/$named ;; esac
        [ ! -d "$named" ] || mount_checkout "$named"
    done < <(tr -d '\0' <"$1" | grep -aoE "(swift_source|middleware_folder)\"? *[=:] *(\"[^\"]*\"|'[^']*')" |
        sed -E -e 's/^[^=:]*[=:] *.//' -e 's/.$//')
}

# A linked work tree keeps its history in another folder.
mount_checkout() {
    mount_arguments "$1"
    [ ! -f "$1/.git" ] || mount_arguments "$(sed -n 's|^gitdir: \(.*\)/worktrees/[^/]*$|\1|p' "$1/.git")"
}

# Passed on by name alone, which keeps their values off Docker's command line.
credential_names() { compgen -e | grep -E '^(ST|OS)_' || true; }

# The mount would be the whole host; the runner will report that the path is not there.
mount_folder_unless_root() { [ "$1" = / ] || mount_folder "$1"; }

# Who the files that a container writes should belong to, as it must name them.
owner() {
    case $(docker info --format '{{.SecurityOptions}}') in
        # Rootless Docker already maps the container's root to this user.
        *rootless*) echo 0:0 ;;
        *) echo "${SUDO_UID:-$(id -u)}:${SUDO_GID:-$(id -g)}" ;;
    esac
}
