# shellcheck shell=bash
# Brings the engines of a rig's hosts to the runner through SSH. The user's own ssh does the work, so
# their configuration and agent apply, and no key enters a container.

TUNNEL_PATIENCE_S=30

# Usage: open_tunnel NAME ssh://[USER@]HOST[:PORT]   It lasts until the launcher ends, however it does.
open_tunnel() {
    local folder=$SCRATCH/tunnels
    ssh -T -o BatchMode=yes -o ConnectTimeout=10 -o ExitOnForwardFailure=yes -o ServerAliveInterval=10 \
        -o ControlPath=none -L "$folder/$1:/var/run/docker.sock" "$2" cat \
        <"$folder/alive" >/dev/null 2>"$folder/$1.log" 9>&- || true
    touch "$folder/$1.ended"
}

# Opens one for each line of $TUNNELS. The runner explains any that has failed.
open_tunnels() {
    local name url folder=$SCRATCH/tunnels deadline=$((SECONDS + TUNNEL_PATIENCE_S))
    [ -n "$TUNNELS" ] || return 0
    command -v ssh >/dev/null || die "The rig's engines are behind SSH, and there is no ssh here." "Install OpenSSH's client."
    mkdir "$folder"
    mkfifo "$folder/alive"
    exec 9<>"$folder/alive"
    # Job control shields them from Ctrl-C, after which the runner still has to clean up.
    set -m
    while read -r name url; do
        (exec 9>&- && open_tunnel "$name" "$url") </dev/null >/dev/null 2>&1 &
        disown
    done <<<"${TUNNELS#?}"
    set +m
    while read -r name url; do
        until [ -S "$folder/$name" ] || [ -e "$folder/$name.ended" ] || [ $SECONDS -ge $deadline ]; do sleep 0.1; done
    done <<<"${TUNNELS#?}"
    MOUNTS+=(--volume "$folder:/run/swiftlab-tunnels:ro")
}
