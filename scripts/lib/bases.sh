# shellcheck shell=bash
# Base images: the official ones where a registry answers, otherwise stand-ins built from Debian.

STAND_IN=swiftlab-stand-in

have_image() { docker image inspect "$1" >/dev/null 2>&1; }

# Sets $mmdebstrap. Where it is not installed, it is unpacked under $SCRATCH and the host stays as it is.
find_mmdebstrap() {
    mmdebstrap=$(command -v mmdebstrap) && return
    mmdebstrap=$SCRATCH/tools/usr/bin/mmdebstrap
    [ ! -x "$mmdebstrap" ] || return 0
    command -v apt-get >/dev/null || die "No image registry answers, and stand-in images can only be built on a Debian-like host." \
        "Give Docker access to a registry, or name images that you have in .env (docs/reference/images.md)."
    mkdir -p "$SCRATCH/lists/partial"
    local apt=(apt-get -qq -o "Dir::State::Lists=$SCRATCH/lists" -o "Dir::Cache=$SCRATCH" -o APT::Sandbox::User=root)
    # One dead source makes the update fail, though the lists that matter have arrived.
    (cd "$SCRATCH" && { "${apt[@]}" update || true; } && "${apt[@]}" download mmdebstrap &&
        dpkg-deb -x mmdebstrap_*.deb tools) >"$SCRATCH/log" 2>&1 ||
        die_with_log "No image registry answers, and mmdebstrap, which builds the stand-in images, could not be downloaded." \
            "Install it (apt-get install mmdebstrap) and try again."
}

# Sets $suite, $packages and $changes: what the official image offers, in Debian's terms.
describe_stand_in() {
    local path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    # The part of buildpack-deps that images/swift and images/extras use.
    local toolchain
    toolchain=$(tr ' ' , <"$ROOT/images/stand-ins/toolchain")
    case $1 in
        debian)
            suite=trixie packages=apt
            changes=(-c "ENV PATH=$path" -c 'CMD ["bash"]') ;;
        memcached)
            suite=trixie packages=memcached
            changes=(-c "ENV PATH=$path" -c 'USER memcache' -c 'EXPOSE 11211'
                -c 'ENTRYPOINT ["docker-entrypoint.sh"]' -c 'CMD ["memcached"]') ;;
        cpython)
            suite=bullseye packages=$toolchain,python2.7-dev
            changes=(-c "ENV PATH=$path LANG=C.UTF-8 PYTHONIOENCODING=UTF-8" -c 'CMD ["python2"]') ;;
        pypy)
            suite=bullseye packages=$toolchain,pypy-dev
            # Debian's PyPy keeps byte code in __pycache__, where pip does not look for what it compiled.
            changes=(-c "ENV PATH=/opt/pypy/bin:$path LANG=C.UTF-8 PIP_COMPILE=false" -c 'CMD ["pypy"]') ;;
    esac
}

bootstrap() {
    local name=$1 suite packages changes
    describe_stand_in "$name"
    # A package cache may serve release files that are past their date; signatures are still checked.
    (cd "$ROOT/images" && "$mmdebstrap" --variant=apt --format=tar --include="$packages" \
        --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Retries "3"' --dpkgopt=force-unsafe-io \
        --customize-hook='copy-in ca stand-ins/finish /tmp' --customize-hook="chroot \"\$1\" sh /tmp/finish $name" \
        "$suite" "$SCRATCH/root.tar" ${SWIFTLAB_DEBIAN_MIRROR:+"$SWIFTLAB_DEBIAN_MIRROR"}) &&
        docker import "${changes[@]}" "$SCRATCH/root.tar" "$STAND_IN:$name" && rm "$SCRATCH/root.tar"
}

build_stand_in() {
    step "Building the $1 stand-in" \
        "This needs root or user namespaces, and Debian's archive keys. To use another mirror, set SWIFTLAB_DEBIAN_MIRROR." \
        bootstrap "$1"
}

base_variable() { echo "SWIFTLAB_$(echo "$1" | tr '[:lower:]' '[:upper:]')_BASE"; }

# Succeeds if the base is there or can be pulled, and fails if it needs a stand-in.
fetch_base() {
    local variable image
    variable=$(base_variable "$1")
    image=$(setting "$variable")
    have_image "$image" && return
    [ "$image" != "$STAND_IN:$1" ] || return 1
    say "Pulling $image"
    docker pull --quiet "$image" >"$SCRATCH/log" 2>&1 && return
    check_log_for_full_disk
    ! is_set "$variable" || die_with_log "$variable names the image $image, which cannot be pulled." \
        "Correct it, or remove it from .env and the environment to use the default."
    # A stand-in has another interpreter build, so it must not slip in over a passing refusal.
    ! grep -qi 'toomanyrequests\|rate limit\|unauthorized\|credentials' "$SCRATCH/log" ||
        die_with_log "The registry answers, but refuses $image." "Try 'docker login', or wait and try again."
    say "  It cannot be pulled, so a stand-in takes its place (docs/reference/images.md)."
    return 1
}

# Usage: prepare_bases NAME...
prepare_bases() {
    local name stand_ins='' missing='' mmdebstrap
    for name; do
        fetch_base "$name" && continue
        stand_ins+=" $name"
        have_image "$STAND_IN:$name" || missing+=" $name"
    done
    if [ -n "$missing" ]; then
        find_mmdebstrap
        for_each_at_once build_stand_in "$missing"
    fi
    for name in $stand_ins; do remember "$(base_variable "$name")" "$STAND_IN:$name"; done
}
