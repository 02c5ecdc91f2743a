# Upstream ssbench, for `swiftlab run --driver ssbench`. The CPython image supplies Python 2.7 and pip.
ARG BASE
FROM ${BASE}
USER root
COPY . /tmp/build/
# ssbench comes first, since not every package index serves it. Its own pins no longer build.
RUN cd /tmp/build && { cat /etc/ssl/certs/ca-certificates.crt ./*.crt >ca.pem 2>/dev/null || true; } \
 && export PIP_CERT=$PWD/ca.pem PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 \
 && python -m pip install --no-deps ssbench==0.3.9 \
 && python -m pip install --no-deps -r requirements.txt \
 && ssbench-master --help && ssbench-worker --help && rm -r /tmp/build
