#!/usr/bin/env bash
# The checks of scripts/test that need no cluster. The checkout is read-only, so caches go elsewhere.
set -euxo pipefail

ruff check --no-cache .
ruff format --no-cache --check .
shellcheck .ci/run scripts/{benchmark,ssbench-master,swiftlab,test,up} scripts/lib/*.sh \
    images/extras/{compile,install} images/hosts/boot images/stand-ins/{finish,make} images/swift/install images/toolbox/gather images/vm/prepare \
    images/swift/rootfs/bin/*
mypy --cache-dir=/dev/null
PYTHONPATH=src lint-imports --no-cache --no-logo

cd loadgen
cargo fmt --check
cargo clippy --quiet --locked --all-targets -- --deny warnings
cargo test --quiet --locked
