# Where `scripts/test --vm` runs. Its files are also the guest's system disk, so the engine that builds the
# lab's images at full speed is the same one that later reads them in the guest.
ARG DEBIAN_BASE

FROM ${DEBIAN_BASE} AS compose5
COPY images/ca images/vm/get_compose.py /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-pip \
 && cd /tmp && { cat /etc/ssl/certs/ca-certificates.crt ./*.crt >ca.pem 2>/dev/null || true; } \
 && pip install --cert ca.pem --target rattler py-rattler==0.30.0 \
 && SSL_CERT_FILE=ca.pem PYTHONPATH=rattler python3 get_compose.py
# Compose 5 builds only with buildx 0.17 or later. Debian 13's is older, and conda-forge's gives no version.
RUN mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: trixie' | head -n 1) \
 && echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror forky main" >/etc/apt/sources.list.d/forky.list \
 && cd /tmp && apt-get update && apt-get download docker-buildx/forky && dpkg-deb --extract docker-buildx_*.deb buildx \
 && cp buildx/usr/libexec/docker/cli-plugins/docker-buildx /opt/compose5/bin/

FROM ${DEBIAN_BASE}
ENV LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1
# The three lines of packages are for the tests, for the guest's system, and for Docker with and without root.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
        docker-registry e2fsprogs git libfaketime openssh-client python3-numpy python3-pytest qemu-system-x86 skopeo \
        dbus-user-session initramfs-tools iproute2 kmod linux-image-cloud-amd64 openssh-server procps systemd-sysv udev \
        ca-certificates docker-buildx docker-cli docker-compose docker.io iptables rootlesskit slirp4netns uidmap \
 && rm -rf /var/lib/apt/lists/* && apt-get clean
# With DOCKER_CONFIG=/opt/compose5, Docker's client prefers these to Debian's.
COPY --from=compose5 /opt/compose5/bin /opt/compose5/cli-plugins
COPY images/vm/rootfs /
COPY images/vm/prepare /tmp/
RUN sh /tmp/prepare
