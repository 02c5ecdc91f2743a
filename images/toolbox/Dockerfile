# Files that the runner copies into containers which have no apt: two programs for workloads, and
# Docker's default seccomp profile, which the engine does not give out. Nothing is run in this image.
ARG BASE
FROM ${BASE}
COPY gather /tmp/
RUN sh /tmp/gather
