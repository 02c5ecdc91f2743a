"""A swarm of five hosts on this machine. Each is a container with its own engine and network namespace.

`python -m support.swarm FOLDER IMAGE` keeps one up until Ctrl-C, and writes its rig.toml in the folder.
"""

import io
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from hashlib import sha256
from ipaddress import ip_network
from pathlib import Path

import docker
import trustme

from support.lab import shell, wait_for

NAMES = "proxy", "store1", "store2", "load1", "load2"
# This one is behind mutual TLS, and its clock is a day ahead. The others are behind SSH.
ODD_ONE, CLOCK_AHEAD_S = "load2", 86_400
DISKS = "/mnt/a", "/mnt/b"
# What an engine needs inside a container, as in scripts/lib/vm.sh, and the right to have a clock of its own.
NESTING = {
    "cap_add": ["SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE", "SYS_TIME"],
    "cgroupns": "private",
    "security_opt": ["seccomp=unconfined", "apparmor=unconfined", "label=disable"],
}
TLS = "--tlsverify --tlscacert=/keys/ca.pem --tlscert=/keys/server.pem --tlskey=/keys/server.pem"
RIG = """proxy = "proxy"
storage = ["store1", "store2"]
generator = ["load1", "load2"]
proxy_cores = 1
disks = ["/mnt/a", "/mnt/b"]
{more}
[hosts]
proxy.cpus = "0-1"
store1.cpus = "1"
store2.cpus = "1"
load1.cpus = "1"
load2 = {{cpus = "1", engine = "tcp://{address}:2376", certs = "certs"}}
"""


class Swarm:
    def __init__(self, folder):
        self.folder, self.docker = Path(folder), docker.from_env(timeout=180)
        self.name = "swiftlab-hosts-" + sha256(bytes(self.folder)).hexdigest()[:8]
        # An ssh that knows these hosts, and nothing of the developer's own.
        self.environment = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}"}
        # The launcher mounts its tunnels from there, so the engine must see it under the same path.
        self.environment["TMPDIR"] = str(self.folder)

    def host(self, name):
        return self.docker.containers.get(f"{self.name}-{name}")

    def on(self, name, script):
        return shell(self.host(name), script)

    def address(self, name):
        return self.host(name).attrs["NetworkSettings"]["Networks"][self.name]["IPAMConfig"]["IPv4Address"]

    def write_rig(self, name="rig.toml", more=""):
        (self.folder / name).write_text(RIG.format(more=more, address=self.address(ODD_ONE)))
        return self.folder / name

    def _network(self):
        """Docker gives fixed addresses only in a subnet that was asked for, so it first finds a free one."""
        trial = self.docker.networks.create(self.name)
        subnet = trial.attrs["IPAM"]["Config"][0]["Subnet"]
        trial.remove()
        ipam = docker.types.IPAMConfig(pool_configs=[docker.types.IPAMPool(subnet)])
        self.docker.networks.create(self.name, ipam=ipam, internal=True, labels={self.name: ""})
        return {name: str(ip_network(subnet)[10 + at]) for at, name in enumerate(NAMES)}

    def _keys(self, addresses):
        keys, certs, authority = self.folder / "keys", self.folder / "certs", trustme.CA()
        for folder in keys, certs, self.folder / "bin":
            folder.mkdir(parents=True)
        for name in "host", "user":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
        server, client = authority.issue_cert(addresses[ODD_ONE]), authority.issue_cert("runner")
        server.private_key_and_cert_chain_pem.write_to_path(keys / "server.pem")
        for folder in keys, certs:
            authority.cert_pem.write_to_path(folder / "ca.pem")
        client.cert_chain_pems[0].write_to_path(certs / "cert.pem")
        client.private_key_pem.write_to_path(certs / "key.pem")
        (keys / "known").write_text("* " + (keys / "host.pub").read_text())
        hosts = "".join(f"Host {name}\nHostName {address}\n" for name, address in addresses.items())
        (keys / "config").write_text(
            f"User root\nIdentityFile {keys}/user\nUserKnownHostsFile {keys}/known\n{hosts}"
        )
        (self.folder / "bin/ssh").write_text(
            f'#!/bin/sh\nexec {shlex.join([shutil.which("ssh"), "-F", f"{keys}/config"])} "$@"\n'
        )
        (self.folder / "bin/ssh").chmod(0o755)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as files:
            files.add(keys, "keys", filter=lambda entry: entry.replace(uid=0, gid=0))
        return archive.getvalue()

    def _make_host(self, name, address, image, keys):
        api, is_odd = self.docker.api, name == ODD_ONE
        settings = api.create_host_config(network_mode=self.name, init=True, **NESTING)
        # What the command line calls systempaths=unconfined.
        settings |= {"MaskedPaths": [], "ReadonlyPaths": []}
        container = api.create_container(
            image,
            [str(CLOCK_AHEAD_S * is_odd), *f"{TLS} --host=tcp://0.0.0.0:2376".split() * is_odd],
            name=f"{self.name}-{name}",
            hostname=name,
            labels={self.name: ""},
            volumes=list(DISKS),
            host_config=settings,
            networking_config=api.create_networking_config(
                {self.name: api.create_endpoint_config(ipv4_address=address)}
            ),
        )
        api.put_archive(container, "/", keys)
        api.start(container)

    def await_engine(self, name):
        def answers():
            host = self.host(name)
            assert host.status == "running", host.logs(tail=20).decode()
            return host.exec_run("docker version").exit_code == 0

        wait_for(answers, f"the engine of {name}")

    def make(self, image):
        addresses = self._network()
        keys = self._keys(addresses)
        for name, address in addresses.items():
            self._make_host(name, address, image, keys)
        for name in NAMES:
            self.await_engine(name)
        self.on("proxy", f"docker swarm init --advertise-addr {addresses['proxy']}")
        token = self.on("proxy", "docker swarm join-token --quiet worker")
        for name in NAMES[1:]:
            self.on(name, f"docker swarm join --token {token} {addresses['proxy']}")
        self.write_rig()

    def remove(self):
        for container in self.docker.containers.list(all=True, filters={"label": self.name}):
            container.remove(v=True, force=True)
        for network in self.docker.networks.list(filters={"label": self.name}):
            network.remove()

    @contextmanager
    def changed(self, name, change, undo):
        self.on(name, change)
        try:
            yield
        finally:
            self.on(name, undo)

    def dropping(self, name, what=""):
        """With no `what`, the host can neither hear nor be heard."""
        rules = f"iptables -%s INPUT -i eth0 {what} -j DROP; iptables -%s OUTPUT -o eth0 {what} -j DROP"
        return self.changed(name, rules % ("I", "I"), rules % ("D", "D"))

    def throttled(self, name, mbit):
        shaper = f"tc qdisc add dev eth0 root tbf rate {mbit}mbit burst 16kb latency 100ms"
        return self.changed(name, shaper, "tc qdisc del dev eth0 root")


@contextmanager
def running_swarm(folder, image):
    swarm = Swarm(folder)
    try:
        swarm.make(image)
        yield swarm
    finally:
        swarm.remove()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with running_swarm(Path(sys.argv[1]).absolute(), sys.argv[2]) as made:
        print(f"export PATH={made.folder}/bin:$PATH   # and then: --hosts {made.folder}/rig.toml", flush=True)
        signal.pause()
