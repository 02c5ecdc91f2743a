# The stand-in for an optional base, as recipes.toml describes it. The runner builds it on demand.
ARG DEBIAN_BASE
FROM ${DEBIAN_BASE} AS bootstrap
ARG SUITE
ARG MIRROR
# A package cache may serve release files that are past their date; signatures are still checked.
RUN apt-get update && apt-get install -y --no-install-recommends mmdebstrap \
 && mmdebstrap --mode=root --variant=apt --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
        --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Retries "3"' --dpkgopt=force-unsafe-io \
        --skip=output/dev,chroot/mount "$SUITE" /stand-in ${MIRROR:+"$MIRROR"}

FROM scratch
COPY --from=bootstrap /stand-in /
ENV PATH=/opt/pypy/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
COPY finish toolchain /tmp/
ARG NAME
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(cat /tmp/toolchain) passwd "$NAME-dev" "$NAME-venv" \
 && rm -rf /var/lib/apt/lists/* /tmp/toolchain && apt-get clean && sh /tmp/finish "$NAME"
