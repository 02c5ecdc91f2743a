# shellcheck shell=bash
# Says what about the engine will fail or mislead, before minutes go into pulling and building.

ENGINE_RULES=$ROOT/src/swiftlab/backend/docker/engines.rules
# Under this even one worker for each proxy does not fit beside storage and the runner. The runner judges each plan.
LEAST_MEMORY_MB=1500
ENGINE=''

# Sets $ENGINE to the JSON of `docker info`, once. An engine that will not describe itself is not held against the user.
read_engine() {
    [ -z "$ENGINE" ] || return 0
    ENGINE=$(docker info --format '{{json .}}' 2>/dev/null </dev/null) || ENGINE='{}'
    # The client then fills every field with false or zero.
    [[ $ENGINE != *'"ServerErrors"'* ]] || ENGINE='{}'
}

# Usage: engine_has PATTERN
engine_has() {
    read_engine
    [[ $ENGINE =~ $1 ]]
}

on_docker_desktop() { engine_has '"OperatingSystem":"Docker Desktop'; }

# Prints wsl, linux or other, for the machine on which this script runs.
host_kind() {
    case $(uname -sr) in
        Linux*[Mm]icrosoft*) echo wsl ;;
        Linux*) echo linux ;;
        *) echo other ;;
    esac
}

# Usage: report_trait STATE EFFECT CHANGE SHOW_NOTES   Fails if the lab would.
report_trait() {
    case $1 in
        fails) say "error: $2$3" && return 1 ;;
        warning | unknown) say "warning: $2$3" ;;
        note) ! $4 || say "note: $2$3" ;;
    esac
}

# Usage: check_rules SHOW_NOTES   Reports every rule that applies, and fails if one of them stops the lab.
check_rules() {
    local line text name='' state='' effect='' change='' applies=true decided='|' status=0
    while IFS= read -r line; do
        text=${line#*: }
        case $line in
            name:*) name=$text ;;
            when:*) engine_has "$text" || applies=false ;;
            state:*) state=$text ;;
            effect:*) effect=$text ;;
            change:*) change+=$'\n  '$text ;;
            '')
                if $applies && [[ $decided != *"|$name|"* ]]; then
                    decided+="$name|"
                    report_trait "$state" "$effect" "$change" "$1" || status=1
                fi
                name='' state='' effect='' change='' applies=true
                ;;
        esac
    done <<<"$(<"$ENGINE_RULES")"$'\n'
    return $status
}

check_memory() {
    engine_has '"[Mm]emTotal": ?([1-9][0-9]*)' || return 0
    local has_mb=$((BASH_REMATCH[1] / 1000000))
    [ $has_mb -lt $LEAST_MEMORY_MB ] || return 0
    say "error: Docker has $has_mb MB of memory, and the smallest lab needs $LEAST_MEMORY_MB MB."
    say "  Give its machine more: under Resources in Docker Desktop, in .wslconfig on Windows, or with 'colima start --memory 4'."
    return 1
}

# Usage: preflight [--notes]   Ends the script if the lab cannot work, after naming every reason.
preflight() {
    local notes=false status=0
    [ "${1:-}" != --notes ] || notes=true
    check_rules $notes || status=1
    check_memory || status=1
    [ $status = 0 ] || exit $status
}
