# For Compose's profile "keystone": what the runner builds for a variant with extras = "keystone".
ARG BASE
FROM ${BASE}
USER root
COPY images/ca images/extras /tmp/build/
RUN mkdir /tmp/build/own && cp /tmp/build/keystone.txt /tmp/build/own/extras.txt && sh /tmp/build/install
USER swift
