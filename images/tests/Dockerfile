# Where scripts/test runs: the runner plus linters, Rust, a browser and Docker's own clients.
ARG RUNNER
FROM ${RUNNER}
COPY images/tests/requirements.txt /usr/lib/swiftlab/build/
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
        cargo chromium-headless-shell docker-cli docker-compose fonts-dejavu-core libssl-dev pkg-config \
        rust-clippy rustfmt shellcheck \
 && rm -rf /var/lib/apt/lists/* && apt-get clean \
 && pip install --no-deps --no-compile -r /usr/lib/swiftlab/build/requirements.txt && pip check
