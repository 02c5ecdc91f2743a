"""The back end for one Docker engine, on whose machine the runner can read /proc and the cgroups."""

import io
import tarfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import PurePath

import psutil
from docker.errors import APIError, NotFound

from swiftlab.backend import Counters, Member, Output, Probe, account, crash_error, paused_error
from swiftlab.backend.docker import doctor, launch, probes, workers
from swiftlab.backend.docker.builder import archive_of
from swiftlab.backend.docker.client import PROJECT, SERVICE, TIER, TRIAL_OF, Client, Details, explained
from swiftlab.backend.docker.images import Images
from swiftlab.backend.docker.launch import RING_END
from swiftlab.backend.docker.state import STATE
from swiftlab.model.cpus import CpuPlan, format_cpuset
from swiftlab.model.errors import LabError, typed
from swiftlab.model.plan import Cell, Plan, Sections, Variant
from swiftlab.model.saved import Finding, Image
from swiftlab.model.settings import USUAL_PERIOD_MS
from swiftlab.swift.auth import Access
from swiftlab.swift.http import Transport, send

# To sample another process and its time in the kernel, to read its memory, and to open its binaries.
PROFILING = ["SYS_ADMIN", "SYS_PTRACE", "SYS_CHROOT", "SYSLOG", "DAC_READ_SEARCH"]
STORAGE_USED = STATE / "needs-sweep"
LOAD_DEVICES = f"/srv/node/{account.PREFIX}*"
# On each node's own disk: deleting through Swift takes as long as the writing did.
PURGE_LOAD = ["sh", "-c", f'rm -rf {LOAD_DEVICES} && "$PYTHON" -m swiftlab_purge "$0"', account.PREFIX]
# Swift leaves a file for each deleted object, which its replicators would remove after a week.
PURGE_TOMBSTONES = ["find", "/srv/node/d1", "-mindepth", "4", "-path", "*/objects*/*"]
PURGE_TOMBSTONES += ["(", "-name", "*.ts", "-o", "-type", "d", "-empty", ")", "-delete"]


@explained
class DockerBackend:
    """The lab's containers on one Docker engine. `Backend` says what each method does."""

    def __init__(self, client: Client | None = None) -> None:
        self.client = client or Client()
        self._api = self.client.api
        self.runner, self.reaches_outside, self.shared = (
            self.client.runner,
            self.client.on_host_network,
            STATE,
        )
        self.generators: Sequence[Member] = [replace(self.runner, name="generator")]

    def examine(self, needed_bytes: float) -> tuple[Finding, ...]:
        return doctor.examine(doctor.read_host(self._api.info()), needed_bytes)

    def pin_services(self, cpus: CpuPlan) -> None:
        """Gives each standing service that Compose has made its cpuset, whether it has started or not."""
        for tier in "proxy", "storage", "memcached", "keystone":
            own = format_cpuset(cpus.proxy if tier == "proxy" else cpus.support)
            for details in self.client.services(tier):
                # Compose may be replacing it.
                with suppress(NotFound):
                    self._api.update_container(details["Id"], cpuset_cpus=own)

    def images(self, plan: Plan, roles: Collection[str], say: Callable[[str], None]) -> dict[str, Image]:
        return Images(self.client, lambda tier: self.client.image_of(self.members(tier)[0]), say).of(
            plan, roles
        )

    def members(self, tier: str) -> list[Member]:
        services = self.client.services(tier)
        if paused := next((s for s in services if s["State"]["Paused"]), None):
            raise paused_error(self.client.member(paused))
        down = [s["Config"]["Labels"][SERVICE] for s in services if s["State"]["Status"] != "running"]
        if down or not services:
            raise LabError(
                f"{down[0] if down else tier} is not running.",
                f"`{typed()} logs` says why it stopped. `{typed()} run` starts what it needs.",
                "crash",
            )
        return list(map(self.client.member, services))

    def refresh_proxies(self) -> None:
        def started(details: Details) -> datetime:
            return datetime.fromisoformat(details["State"]["StartedAt"])

        newest = max(map(started, self.client.services("memcached")))
        for details in self.client.services("proxy"):
            if started(details) < newest:
                self._api.restart(details["Id"], timeout=5)

    def start_proxy(
        self,
        variant: Variant,
        images: Mapping[str, Image],
        cpus: Sequence[int],
        on_output: Callable[[bytes], None],
        served_on: int | None = None,
        rings: Mapping[str, bytes] | None = None,
        swift_conf: Sections | None = None,
    ) -> Member:
        # The standing proxies' mounts would bring the lab's own configuration.
        rings = rings or (self.standing_rings() if variant.config else None)
        files = launch.own_files(rings, swift_conf, variant) if rings else None
        return launch.proxy(
            self.client, variant, images, cpus, on_output, served_on, files, launch.own_code(variant)
        )

    def start_node(self, name: str, image: Image, cpus: Sequence[int], swift_conf: Sections) -> Member:
        return launch.storage_node(self.client, name, image.id, cpus, launch.own_files({}, swift_conf))

    def standing_rings(self) -> dict[str, bytes]:
        chunks, _ = self._api.get_archive(self.members("proxy")[0].id, launch.RINGS)
        with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
            files = {PurePath(entry.name).name: archive.extractfile(entry) for entry in archive}
            rings = {name: file.read() for name, file in files.items() if file and name.endswith(RING_END)}
        return {name.removesuffix(RING_END): data for name, data in rings.items()}

    def _require_done(self, member: Member, script: str, *words: str) -> None:
        if (output := self.execute(member, ["sh", "-ec", script, "-", *words])).status:
            raise LabError(f"{member.name}: {output.errors.strip()[-300:]}", "Check Docker's disk.")

    def replace_ring(self, proxy: Member, name: str, by: str) -> None:
        # Swift notices a new ring by its file's time.
        self._require_done(
            proxy, f'cd {launch.RINGS}; cp "$1" new; mv -f new "$2"', by + RING_END, name + RING_END
        )

    def make_devices(self, node: Member, names: Sequence[str]) -> None:
        self._require_done(node, f'rm -rf {LOAD_DEVICES}/[co]*; cd /srv/node; mkdir -p "$@"', *names)

    def place_workers(self, proxy: Member, variant: Variant, cpus: Sequence[int]) -> None:
        workers.place(self, proxy, variant, cpus)

    def require_pinned(self, proxy: Member) -> None:
        workers.require_pinned(proxy)

    def start_memcached(self, name: str, cpus: Sequence[int]) -> Member:
        like = self.client.services("memcached")[0]
        return launch.helper(self.client, name, like["Image"], cpus, "memcached", like["Config"]["Cmd"], None)

    def start_server(self, tier: str, image: Image, cpus: Sequence[int], command: Sequence[str]) -> Member:
        return launch.helper(self.client, tier, image.id, cpus, tier, command, None)

    def start_helper(
        self, name: str, image: Image, cpus: Sequence[int], reads: str = "", watches: Member | None = None
    ) -> Member:
        # The folder belongs to the user.
        options: Details = {"binds": [f"{reads}:{reads}:ro"], "cap_add": ["DAC_OVERRIDE"]} if reads else {}
        options |= {"cap_add": PROFILING, "pid_mode": f"container:{watches.id}"} if watches else {}
        return launch.helper(self.client, name, image.id, cpus, **options)

    def start_sandboxes(
        self, cell: Cell, images: Mapping[str, Image], files: Mapping[str, bytes]
    ) -> list[Member]:
        members: list[Member] = []
        archives = self.client.read_path(images["toolbox"].id, "/toolbox"), archive_of(dict(files)).getvalue()
        for variant in cell.variants:
            member = launch.helper(
                self.client,
                variant.name,
                images[variant.role].id,
                cell.cpus.every,
                "workload",
                user=None,
                binds=["/srv/node"],
                network="none",
                ipc_mode=f"container:{members[0].id}" if members else "shareable",
                security_opt=launch.security(self.client, variant, images),
            )
            members.append(member)
            for archive in archives:
                self._api.put_archive(member.id, "/tmp", archive)
        return members

    def _pid(self, member: Member) -> int:
        """The host's id for a member's first process, or 0 once that has ended."""
        try:
            return int(self._api.inspect_container(member.id)["State"]["Pid"])
        except NotFound:
            return 0

    def is_running(self, member: Member) -> bool:
        return bool(self._pid(member))

    def answers(self, url: str, patience_s: float) -> bool:
        try:
            send("GET", url, Transport(5, patience_s))
        except LabError:
            return False
        return True

    def get(self, url: str, patience_s: float) -> tuple[int, str]:
        reply = send("GET", url, Transport(patience_s, patience_s))
        return reply.status_code, reply.text

    def log_in(self, proxy: Member, keystone: Member | None = None, tokens: int = 1) -> Access:
        return (
            account.log_in_with_keystone(keystone, proxy, tokens)
            if keystone
            else account.log_in(proxy, tokens)
        )

    def open_account(self, access: Access) -> None:
        account.open_account(access)

    def execute(
        self, member: Member, command: list[str], environment: dict[str, str] | None = None
    ) -> Output:
        created = self._api.exec_create(member.id, command, environment=environment)
        out, errors = (part or b"" for part in self._api.exec_start(created, demux=True))
        status = self._api.exec_inspect(created)["ExitCode"]
        return Output(status, out.decode(errors="replace"), errors.decode(errors="replace"))

    def begin(self, member: Member, command: list[str], environment: dict[str, str]) -> None:
        self._api.exec_start(self._api.exec_create(member.id, command, environment=environment), detach=True)

    def pin(self, member: Member, cpus: Sequence[int]) -> None:
        self._api.update_container(member.id, cpuset_cpus=format_cpuset(cpus))

    def limit(self, member: Member, cores: float | None, period_ms: int = USUAL_PERIOD_MS) -> None:
        quota = max(1000, round(cores * period_ms * 1000)) if cores else -1
        self._api.update_container(member.id, cpu_period=period_ms * 1000, cpu_quota=quota)

    def set_paused(self, member: Member, paused: bool) -> None:
        (self._api.pause if paused else self._api.unpause)(member.id)

    def lift_quotas(self) -> None:
        for details in self.client.labelled(f"{PROJECT}={self.client.project}", TIER):
            if (details["HostConfig"]["CpuQuota"] or 0) > 0:
                with suppress(NotFound):
                    self._api.update_container(details["Id"], cpu_period=USUAL_PERIOD_MS * 1000, cpu_quota=-1)

    def probe(self, member: Member) -> Probe:
        if not (pid := self._pid(member)):
            raise crash_error(member, "has died")
        return probes.ContainerProbe(member, pid)

    def watch_cache(self, memcached: Member) -> AbstractContextManager[Callable[[], Counters]]:
        return probes.watch_cache(memcached)

    def sample_hosts(self, cpus: CpuPlan) -> Counters:
        return probes.sample_host(cpus)

    def snapshot(self, cpus: CpuPlan) -> AbstractContextManager[float]:
        return nullcontext(0.0)

    def spare_memory(self) -> int:
        return psutil.virtual_memory().available

    def mark_storage_used(self) -> None:
        STORAGE_USED.touch()

    def empty_storage(self) -> None:
        # A run on memory storage alone may have no nodes. The mark then stays for one that has.
        if not STORAGE_USED.exists() or not self.client.services("storage"):
            return
        # All must be running, or a dead one would keep its replicas for good.
        for node in self.members("storage"):
            if (output := self.execute(node, PURGE_LOAD)).status:
                raise LabError(
                    f"The load's objects cannot be removed from {node.name}: {output.errors.strip()[-300:]}",
                    f"`{typed()} down -v` removes all data.",
                    "clean-up",
                )
            self.execute(node, PURGE_TOMBSTONES)
        STORAGE_USED.unlink()

    def remove(self, *members: Member) -> None:
        self.client.remove(*(member.id for member in members))

    def tidy(self, keep: Collection[Member] = ()) -> None:
        kept = {member.id for member in keep}
        found = [
            own for own in self.client.labelled(f"{TRIAL_OF}={self.client.project}") if own["Id"] not in kept
        ]
        for details in found:
            # This fails if the container is already removing itself.
            with suppress(APIError):
                if details["State"]["Paused"]:
                    self._api.unpause(details["Id"])
        self.client.remove(*(details["Id"] for details in found))
        self.lift_quotas()
