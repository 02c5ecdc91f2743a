# A runtime's image with what one variant changes in it. The runner builds it, and puts those files in own/.
ARG BASE
FROM ${BASE}
USER root
COPY . /tmp/build/
RUN sh /tmp/build/install
USER swift
