# One host of the swarm that `scripts/test --hosts` makes: a Docker engine, and an SSH server in front of it.
ARG DEBIAN_BASE
FROM ${DEBIAN_BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
        docker-cli docker.io iproute2 iptables openssh-server \
 && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* && apt-get clean
COPY images/hosts/boot /usr/local/bin/
VOLUME /var/lib/docker
ENTRYPOINT ["boot"]
