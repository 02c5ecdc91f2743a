"""The simulated lab's driver. Users are dealt to the workers in turn, and answered in the order of asking."""

import math

import numpy as np

from swiftlab.load.generator import Status
from swiftlab.model.records import RECORD, RecordStream


class Users:
    """A driver. `sent` has the start of each request that is under way."""

    members, estimates, parts_cpu_s = (), False, ()

    def __init__(self, world, job):
        self.world, self.job, self.clock_ahead_ns = world, job, round(world.driver_clock_ahead_s * 1e9)
        self.proxy = world.boxes[job.route.access.token]
        self.users, self.rate, self.progress, self.reconnecting = 0, None, 0.0, False
        assert not self.proxy.loading.any()
        self.sent, self.chunks, self.ok, self.errors = np.zeros(0), [], 0, 0
        world.drivers.append(self)
        self.ask()

    def _stamp(self, seconds):
        return (np.asarray(seconds) * 1e9).astype(np.int64) + self.clock_ahead_ns

    def is_ready(self):
        return True

    def ask(self, users=None, rate=None):
        if users is not None:
            assert users <= self.job.cell.most_users(self.job.variant)
            self.reconnecting = False
            # A rate that the proxy keeps up with leaves no queue.
            self.users, self.rate = min(users, 1) if rate else users, rate
            self.sent = np.append(self.sent, [self.world.now] * (self.users - len(self.sent)))
        oldest_ns = int(self._stamp(self.sent[0])) if len(self.sent) else None
        self.status = Status(ok=self.ok, errors=self.errors, oldest_ns=oldest_ns)
        return self.status

    def spread(self, users):
        self.ask(users)
        self.reconnecting = True

    @property
    def shares(self):
        """Each worker's share of the requests."""
        count = len(self.proxy.worker_served)
        held = np.bincount(np.arange(len(self.sent)) % count, minlength=count)
        weights = np.ones(count) if self.reconnecting or self.rate else held.astype(float)
        weights[0] *= self.proxy.speed.first_workers_share
        return weights / weights.sum()

    @property
    def cost_s(self):
        return float(self.shares @ self.proxy.costs_s)

    def serve(self, rate, seconds):
        """Answers requests at this rate from now on, and returns how much work that was."""
        work = min(rate * seconds, math.inf if self.users else len(self.sent) - self.progress)
        count = math.floor(self.progress + work + 1e-9)
        ends = self.world.now + np.minimum((np.arange(1, count + 1) - self.progress) / rate, seconds)
        self.progress += work - count
        # Users beyond the wanted number leave as they are answered.
        queue = np.append(self.sent, ends[max(0, len(self.sent) - self.users) :] if self.users else [])
        records, self.sent = np.zeros(count, RECORD), queue[count:]
        records["due_ns"] = records["start_ns"] = self._stamp(queue[:count])
        records["end_ns"], records["bytes"], records["operation"] = self._stamp(ends), 4096, 1
        failed = self.world.draws.random(count) < self.proxy.speed.failing
        failed |= self.users > self.proxy.speed.bears_users
        records["outcome"], records["status"] = failed, np.where(failed, 503, 200)
        self.chunks.append(records)
        self.ok, self.errors = self.ok + int((~failed).sum()), self.errors + int(failed.sum())
        self.proxy.served += count
        return work

    def records(self, start=0):
        self.ask()
        self.chunks = [np.concatenate([np.zeros(0, RECORD), *self.chunks])]
        found = self.chunks[0][start:]
        return RecordStream(len(found), lambda: iter([found] if len(found) else []))

    def served(self):
        return self.ok

    def cpu_s(self):
        return (self.ok + self.errors) * self.world.generator_s

    def close(self):
        self.world.drivers.remove(self)
