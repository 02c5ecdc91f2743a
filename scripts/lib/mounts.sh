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

# One file, read-only. Its folder may hold much else, as ~/.config or /etc/ssl do.
mount_file() {
    local file=$1
    case $file in \~/*) file=${HOME:-}${file#\~} ;; esac
    [ -f "$file" ] || return 0
    file=$(cd -- "$(dirname -- "$file")" && pwd)/$(basename -- "$file")
    case $file in *:*) die "Docker cannot mount $file, because of the colon in its name." "Use another name." 2 ;; esac
    case "${MOUNTS[*]} " in *" $file:$file:ro "*) ;; *) MOUNTS+=(--volume "$file:$file:ro") ;; esac
}

# A clouds.yaml or the like, with the certificates and keys that it names.
mount_cloud_file() {
    local named
    mount_file "$1"
    [ -f "$1" ] && [ -r "$1" ] || return 0
    while IFS= read -r named; do mount_file "$named"; done < <(
        tr -d '\0\r' <"$1" | grep -aoE "(^|[ {,\"'])(cacert|cert|key)[\"']? *: *(\"[^\"]*\"|'[^']*'|[^,}#]*)" |
            sed -E -e 's/^[^:]*: *//' -e 's/ *$//' -e "s/^[\"'](.*).\$/\\1/"
    )
}

# Usage: mount_credentials [ARGUMENT...]   Passes on the variables and the files that a login may need.
mount_credentials() {
    local variable folder file folders='' wants_cloud=false
    case " $* " in *" --os-cl"*) wants_cloud=true ;; esac
    for variable in $(credential_names); do
        MOUNTS+=(-e "$variable")
        case $variable in
            OS_CLOUD*) wants_cloud=true ;;
            OS_CACERT* | OS_CERT* | OS_KEY | OS_KEY_*) mount_file "${!variable}" ;;
            OS_CLIENT_CONFIG_FILE* | OS_CLIENT_SECURE_FILE*) mount_cloud_file "${!variable}" ;;
        esac
    done
    $wants_cloud || return 0
    # Where OpenStack's clients look, in their order. The runner's own home is not the user's.
    for folder in "$PWD" "${XDG_CONFIG_HOME:-${HOME:-}/.config}/openstack" "${HOME:-}/Library/Application Support/openstack" \
        "${HOME:-}/.config/openstack" /etc/xdg/openstack /etc/openstack; do
        [ -d "$folder" ] || continue
        folders+=${folders:+:}$folder
        for file in "$folder"/{clouds,secure,clouds-public}.{yaml,yml,json}; do mount_cloud_file "$file"; done
    done
    MOUNTS+=(-e "SWIFTLAB_CLOUD_FOLDERS=$folders" -e "SWIFTLAB_USER_HOME=${HOME:-}")
}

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
