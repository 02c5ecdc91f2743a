"""Real links and real agents' loops on loopback, around workers that need no Docker."""

import itertools
import queue
import socket
import threading
import time

from swiftlab.backend import Member
from swiftlab.backend.swarm import agent
from swiftlab.backend.swarm.link import FRAME, Link
from swiftlab.backend.swarm.node import Node, Reading

COUNTERS = "cpu_s frozen periods throttled_periods memory_bytes disk_read_bytes disk_write_bytes descriptors"
COUNTERS += " received_bytes sent_bytes segments resent"
OF_HOST = "support_idle_s support_iowait_s support_steal_s received_bytes sent_bytes"
OF_HOST += " round_trip_s kernel disk0_busy_s"


class Worker:
    """Runs programs as a real node does. Its containers are names, and their counters stand still."""

    start_program, tell_program = Node.start_program, Node.tell_program
    read_file, end_program = Node.read_file, Node.end_program

    def __init__(self, name):
        self.name, self.logs, self.released = name, queue.SimpleQueue(), threading.Event()
        self._programs, self._numbers, self.watched = {}, itertools.count(), []
        self.ahead_ns, self.silent_s = 0, 0

    def clocks(self):
        return time.monotonic_ns() + self.ahead_ns, time.time()

    def introduce(self):
        return Member(f"agent-{self.name}", "agent", "agent", self.name), 1.0, [(0,)]

    def pin(self, member, cpus):
        pass

    def running_nodes(self):
        return [Member(f"node-{self.name}", f"storage-{self.name}", "storage", self.name)]

    def watch(self, member):
        self.watched.append(member.id)

    def read(self, sides):
        host = dict.fromkeys(OF_HOST.split(), 1.0) | {"disk_free_bytes": 1e12, "silent_s": self.silent_s}
        members = {identity: dict.fromkeys(COUNTERS.split(), 1.0) for identity in self.watched}
        return Reading(self.clocks()[0], host, members, {})

    def release(self):
        for number in list(self._programs):
            self.end_program(number)
        self.released.set()


def serve(worker, connection):
    """As an engine would pass an agent's output on: in frames, which need not end where a message does."""

    def send(data):
        for piece in data[:7], data[7:]:
            connection.sendall(FRAME.pack(1, len(piece)) + piece)

    with connection:
        agent.serve(worker, connection.fileno(), send)


def link_to(worker):
    ours, theirs = socket.socketpair()
    threading.Thread(target=serve, args=(worker, theirs), daemon=True).start()
    return Link(worker.name, ours)
