# Where scripts/test runs: the runner plus linters, Rust, a browser and Docker's own clients.
ARG RUNNER
FROM ${RUNNER}
# The checkout is mounted read-only, so Python and Cargo keep what they compile in the container.
ENV PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=/var/cache/python \
    CARGO_TARGET_DIR=/var/cache/cargo CARGO_HTTP_CAINFO=$PIP_CERT CARGO_PROFILE_DEV_DEBUG=0
COPY images/tests/requirements.txt loadgen/Cargo.toml loadgen/Cargo.lock /usr/lib/swiftlab/build/
# The last three lines compile the libraries, which would otherwise take most of `scripts/test --quick`.
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
        cargo chromium-headless-shell docker-cli docker-compose fonts-dejavu-core libssl-dev openssh-client pkg-config \
        rust-clippy rustfmt shellcheck \
 && rm -rf /var/lib/apt/lists/* && apt-get clean \
 && cd /usr/lib/swiftlab/build && pip install --no-deps --no-compile -r requirements.txt && pip check \
 && python -c 'import docker, openstack.config, pandas, playwright.sync_api, pydantic.main, pytest, ruptures, scipy.stats, typer' \
 && mkdir src && echo 'fn main() {}' >src/main.rs \
 && cargo check --locked --all-targets && cargo test --locked --no-run && cargo clean --package swiftlab-loadgen
