# shellcheck shell=bash
# Builds the lab's images, each only when what goes into it has changed.

BUILD_REMEDY="The lines above say why. If a download failed behind a proxy, put its CA certificate in images/ca/."
SSBENCH_REMEDY="Upstream ssbench 0.3.9 could not be installed, and nothing was measured. Not every package index serves it:
  name a copy of your own with --ssbench-master PATH (docs/method/drivers.md), or leave --driver out."

copy_host_ca() {
    local bundle
    for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem; do
        [ -f "$bundle" ] || continue
        cmp -s "$bundle" "$ROOT/images/ca/host.crt" || cat "$bundle" >"$ROOT/images/ca/host.crt"
        return
    done
}

# Usage: fingerprint IMAGE BASE_IMAGE PATH...
fingerprint() {
    docker image inspect --format '{{.Id}}' "$1" "$2" 2>/dev/null || true
    shift 2
    (cd "$ROOT" && find "$@" \( -name target -o -name __pycache__ -o -name '*.egg-info' \) -prune -o -type f \
        -exec cksum {} + | LC_ALL=C sort | cksum)
}

# Usage: build_if_changed IMAGE BASE_IMAGE "PATHS" COMMAND...
build_if_changed() {
    local image=$1 base=$2 stamp=$ROOT/.build-stamps/${1//[:\/]/-} paths
    read -r -a paths <<<"$3"
    shift 3
    [ "$(fingerprint "$image" "$base" "${paths[@]}")" != "$(cat "$stamp" 2>/dev/null)" ] || return 0
    step "Building $image" "$BUILD_REMEDY" "$@"
    mkdir -p "$ROOT/.build-stamps"
    fingerprint "$image" "$base" "${paths[@]}" >"$stamp"
}

build_image() {
    local prefix
    prefix=$(setting SWIFTLAB_IMAGES)
    case $1 in
        runner) build_if_changed "$prefix-runner" "$(setting SWIFTLAB_DEBIAN_BASE)" \
            "images/runner/Dockerfile images/runner/requirements.txt loadgen" compose build --force-rm layout ;;
        cpython) build_if_changed "$prefix-swift:cpython" "$(setting SWIFTLAB_CPYTHON_BASE)" images/swift compose build --force-rm rings ;;
        pypy) build_if_changed "$prefix-swift:pypy" "$(setting SWIFTLAB_PYPY_BASE)" images/swift compose build --force-rm proxy-pypy ;;
        tests | benchmark) build_if_changed "$prefix-$1" "$prefix-runner" "images/$1" \
            docker build --force-rm --build-arg "RUNNER=$prefix-runner" -t "$prefix-$1" "$ROOT/images/$1" ;;
        ssbench) BUILD_REMEDY=$SSBENCH_REMEDY build_if_changed "$prefix-ssbench" "$prefix-swift:cpython" images/ssbench \
            docker build --force-rm --build-arg "RUNTIME=$prefix-swift:cpython" -t "$prefix-ssbench" -f "$ROOT/images/ssbench/Dockerfile" "$ROOT" ;;
    esac
}

build_runner() {
    copy_host_ca
    prepare_bases debian
    build_image runner
}

build_lab() {
    copy_host_ca
    prepare_bases debian memcached cpython pypy
    for_each_at_once build_image "runner cpython pypy"
}
