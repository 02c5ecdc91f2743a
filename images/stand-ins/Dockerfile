# Runs `make` inside Docker, for the optional stand-ins that the runner builds on demand.
ARG DEBIAN_BASE
FROM ${DEBIAN_BASE} AS bootstrap
ARG NAME
ARG MIRROR
COPY . /tmp/images/
RUN apt-get update && apt-get install -y --no-install-recommends mmdebstrap \
 && bash /tmp/images/stand-ins/make "$NAME" --folder /stand-in

FROM scratch
ENV PATH=/opt/pypy/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
COPY --from=bootstrap /stand-in /
