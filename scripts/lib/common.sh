# shellcheck shell=bash disable=SC2034  # The other files use its variables.
# Messages, and the running of long steps. All the launchers work with the bash 3.2 of macOS.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# The command's name as its user knows it, for remedies.
TYPED=${SWIFTLAB_TYPED:-scripts/swiftlab}
PROGRESS_EVERY_S=20
SCRATCH=$(mktemp -d) || {
    echo "error: No temporary folder can be made, most likely because the disk is full. Free some space." >&2
    exit 1
}
# A runner's container that has been made, and not yet started.
RUNNER=''

clean_up() {
    [ -z "$RUNNER" ] || docker rm --force "$RUNNER" >/dev/null 2>&1 || true
    rm -rf "$SCRATCH"
}
trap clean_up EXIT

# Compose answers Ctrl-C with an ordinary failure, which would be explained as a fault.
exit_on_signals() { trap 'exit 130' INT && trap - TERM HUP; }
exit_on_signals

say() { printf '%s\n' "$*" >&2; }

# Usage: die CAUSE REMEDY [STATUS]
die() {
    printf 'error: %s\n  %s\n' "$1" "$2" >&2
    exit "${3:-1}"
}

check_log_for_full_disk() {
    ! grep -qi 'no space left on device\|enough free space' "$SCRATCH/log" ||
        die "Docker's disk is full." "Free at least 5 GB ('docker system df' shows what uses it) and try again."
}

die_with_log() {
    tail -n 25 "$SCRATCH/log" | sed 's/^/  | /' >&2
    check_log_for_full_disk
    die "$@"
}

# Usage: show_progress TITLE   Shows a line of its input now and then, without the builder's colours.
show_progress() {
    local line began=$SECONDS shown=$SECONDS
    while IFS= read -r line; do
        [ $((SECONDS - shown)) -ge $PROGRESS_EVERY_S ] || continue
        line=$(printf '%s' "${line:0:70}" | LC_ALL=C sed $'s/\e\\[[0-9]*m//g' | LC_ALL=C tr -cd '[:print:]')
        [ -n "$line" ] || continue
        say "$1, $((SECONDS - began)) s: $line"
        shown=$SECONDS
    done
}

# Usage: step TITLE REMEDY COMMAND...   The end of the command's output is shown only if it fails.
step() {
    local title=$1 remedy=$2 began=$SECONDS
    shift 2
    say "$title"
    "$@" 2>&1 </dev/null | tee "$SCRATCH/log" | show_progress "$title" || die_with_log "$title failed." "$remedy"
    say "$title: done in $((SECONDS - began)) s"
}

# Usage: for_each_at_once FUNCTION "WORDS"   Builds mostly wait on disk and network, so they overlap well.
for_each_at_once() {
    local word pid pids='' status=0
    for word in $2; do
        mkdir -p "$SCRATCH/$word"
        # Job control gives each job a process group, by which all that it started can be ended.
        set -m
        SCRATCH=$SCRATCH/$word "$1" "$word" </dev/null &
        set +m
        pids+=" $!"
    done
    trap 'for pid in $pids; do kill -- "-$pid" || true; done 2>/dev/null; exit 130' INT TERM HUP
    for pid in $pids; do wait "$pid" || status=$?; done
    exit_on_signals
    [ "$status" = 0 ] || exit "$status"
}
