# shellcheck shell=bash
# Gets the images that must exist before a runner can, each only when what goes into it has changed.
# The runner builds all the others.

STAND_IN=swiftlab-stand-in

have_image() { docker image inspect "$1" >/dev/null 2>&1; }

# Puts mmdebstrap on the PATH. Where it is not installed, it is unpacked under $SCRATCH and the host stays as it is.
find_mmdebstrap() {
    ! command -v mmdebstrap >/dev/null || return 0
    command -v apt-get >/dev/null || die "No image registry answers, and stand-in images can only be built on a Debian-like host." \
        "Give Docker access to a registry, or name images that you have in .env (docs/reference/images.md)."
    mkdir -p "$SCRATCH/lists/partial"
    local apt=(apt-get -qq -o "Dir::State::Lists=$SCRATCH/lists" -o "Dir::Cache=$SCRATCH" -o APT::Sandbox::User=root)
    # One dead source makes the update fail, though the lists that matter have arrived.
    (cd "$SCRATCH" && { "${apt[@]}" update || true; } && "${apt[@]}" download mmdebstrap &&
        dpkg-deb -x mmdebstrap_*.deb tools) >"$SCRATCH/log" 2>&1 </dev/null ||
        die_with_log "No image registry answers, and mmdebstrap, which builds the stand-in images, could not be downloaded." \
            "Install it (apt-get install mmdebstrap) and try again."
    PATH=$SCRATCH/tools/usr/bin:$PATH
}

build_stand_in() {
    step "Building the $1 stand-in" \
        "This needs root or user namespaces, and Debian's archive keys. To use another mirror, set SWIFTLAB_DEBIAN_MIRROR." \
        env "MIRROR=$SWIFTLAB_DEBIAN_MIRROR" bash "$ROOT/images/stand-ins/make" "$1" --image "$STAND_IN:$1"
}

base_variable() { echo "SWIFTLAB_$(echo "$1" | tr '[:lower:]' '[:upper:]')_BASE"; }

# Usage: fetch_base NAME [STAND_INS]   Succeeds if the base is there or can be pulled, and fails if it needs a stand-in.
# STAND_INS names the bases that have needed one so far.
fetch_base() {
    local variable image
    variable=$(base_variable "$1")
    image=${!variable}
    have_image "$image" && return
    [ "$image" != "$STAND_IN:$1" ] || return 1
    say "Pulling $image"
    docker pull --quiet "$image" >"$SCRATCH/log" 2>&1 && return
    check_log_for_full_disk
    [[ " $NAMED_BASES " != *" $image "* ]] || die_with_log "$variable names the image $image, which cannot be pulled." \
        "Correct it, or remove it from .env and the environment to use the default."
    # A stand-in has another interpreter build, so it must not slip in over a passing refusal.
    ! grep -qi 'toomanyrequests\|rate limit\|unauthorized\|credentials' "$SCRATCH/log" ||
        die_with_log "The registry answers, but refuses $image." "Try 'docker login', or wait and try again."
    # Debian's tag is a current one, and comes first. If it was served, this registry works and has dropped a frozen tag.
    if [ "$1" != debian ] && [ -z "${2:-}" ] && grep -qi 'manifest unknown\|: not found$' "$SCRATCH/log"; then
        die_with_log "The registry no longer has $image." \
            "Set $variable in .env to another tag, or to $STAND_IN:$1 (docs/reference/images.md#if-a-tag-is-gone)."
    fi
    say "  It cannot be pulled, so a stand-in takes its place (docs/reference/images.md)."
    return 1
}

copy_host_ca() {
    local bundle
    for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem; do
        [ -f "$bundle" ] || continue
        cmp -s "$bundle" "$ROOT/images/ca/host.crt" || cat "$bundle" >"$ROOT/images/ca/host.crt"
        return
    done
}

# Usage: prepare_bases NAME...   Gets the official images where a registry answers, and otherwise stand-ins.
prepare_bases() {
    local name variable stand_ins='' missing=''
    copy_host_ca
    for name; do
        fetch_base "$name" "$stand_ins" && continue
        stand_ins+=" $name"
        have_image "$STAND_IN:$name" || missing+=" $name"
    done
    if [ -n "$missing" ]; then
        find_mmdebstrap
        for_each_at_once build_stand_in "$missing"
    fi
    for name in $stand_ins; do
        variable=$(base_variable "$name")
        [ "${!variable}" = "$STAND_IN:$name" ] || remember "$variable" "$STAND_IN:$name"
    done
}

# Usage: fingerprint "IMAGES" "PATHS"   Prints what changes whenever one of them does.
# shellcheck disable=SC2086  # Both are lists of words.
fingerprint() {
    docker image inspect --format '{{.Id}}' $1 2>/dev/null || true
    (cd "$ROOT" && find $2 \( -name target -o -name __pycache__ -o -name '*.egg-info' \) -prune -o -type f \
        -exec cksum {} + | LC_ALL=C sort | cksum)
}

# Usage: build_if_changed IMAGE BASE_IMAGE "PATHS" COMMAND...
build_if_changed() {
    local stamp=$ROOT/.build-stamps/${1//[:\/]/-}
    [ "$(fingerprint "$1 $2" "$3")" != "$(cat "$stamp" 2>/dev/null)" ] || return 0
    # Compose 1.29 is a Python program, which would hold its output back.
    PYTHONUNBUFFERED=1 step "Building $1" \
        "The lines above say why. If a download failed behind a proxy, put its CA certificate in images/ca/." "${@:4}"
    mkdir -p "$ROOT/.build-stamps"
    fingerprint "$1 $2" "$3" >"$stamp"
}

build_image() {
    local prefix=$SWIFTLAB_IMAGES
    case $1 in
        runner) build_if_changed "$prefix-runner" "$SWIFTLAB_DEBIAN_BASE" \
            "images/runner/Dockerfile images/runner/requirements.txt loadgen" compose build --force-rm layout ;;
        cpython) build_if_changed "$prefix-swift:cpython" "$SWIFTLAB_CPYTHON_BASE" images/swift compose build --force-rm rings ;;
        pypy) build_if_changed "$prefix-swift:pypy" "$SWIFTLAB_PYPY_BASE" images/swift compose build --force-rm proxy-pypy ;;
        tests | benchmark)
            build_image runner
            build_if_changed "$prefix-$1" "$prefix-runner" "images/$1" \
                docker build --force-rm --build-arg "RUNNER=$prefix-runner" -t "$prefix-$1" -f "$ROOT/images/$1/Dockerfile" "$ROOT"
            ;;
    esac
}

# Usage: build_runner [IMAGE]   IMAGE is one that is built on the runner, and is built as well.
build_runner() {
    prepare_bases debian
    build_image "${1:-runner}"
}

# Usage: build_lab [IMAGE]
build_lab() {
    prepare_bases debian memcached cpython pypy
    for_each_at_once build_image "${1:-runner} cpython pypy"
}
