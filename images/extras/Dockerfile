# A Swift image with the packages of EXTRAS.txt, for a variant's `extras`. The runner builds it.
ARG BASE
FROM ${BASE}
ARG EXTRAS
ARG FINGERPRINT
ENV SWIFTLAB_FINGERPRINT=${FINGERPRINT}
USER root
COPY . /tmp/build/
# -O0: lxml has no wheel for PyPy 2.7, and optimising it takes minutes.
RUN cd /tmp/build && { cat /etc/ssl/certs/ca-certificates.crt ./*.crt >ca.pem 2>/dev/null || true; } \
 && export PIP_CERT=$PWD/ca.pem PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 CFLAGS=-O0 \
 && "$PYTHON" -m pip install --no-deps --no-build-isolation -r "$EXTRAS.txt" && "$PYTHON" -m pip check \
 && rm -r /tmp/build
USER swift
