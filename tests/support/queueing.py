"""A driver for the simulated lab whose fixed rate meets a queue: random arrivals, and one random server."""

import numpy as np

from support.simulated_users import Users
from swiftlab.load.generator import Status
from swiftlab.model.records import RECORD


class Queueing(Users):
    """M/M/1, in which the 99th percentile of latency is ln(100) / (capacity - rate)."""

    waiting = ()

    def ask(self, users=None, rate=None):
        if users is not None and (min(users, 1) if rate else users, rate) != (self.users, self.rate):
            # Draws that no user had taken end with their phase.
            self.waiting, self.free_s = np.zeros(0, RECORD), self.world.now
        super().ask(users, rate)
        if self.rate:
            self.sent = self.sent[: self.users]
            due = self.waiting["due_ns"][:1].tolist() or [int(self._stamp(self.world.now))]
            self.status = Status(ok=self.ok, errors=self.errors, oldest_ns=due[0] if self.users else None)
        return self.status

    def serve(self, rate, seconds):
        if not self.rate:
            return super().serve(rate, seconds)
        assert self.job.cell.burstiness(self.rate) == 1
        draws, now = self.world.draws, self.world.now
        arrivals = now + np.sort(draws.random(draws.poisson(self.rate * seconds))) * seconds
        work = np.cumsum(costs := draws.exponential(self.cost_s, len(arrivals)))
        ends = work + np.maximum(self.free_s, np.maximum.accumulate(arrivals - work + costs))
        self.free_s = max([self.free_s, *ends[-1:]])
        new = np.zeros(len(arrivals), RECORD)
        new["due_ns"] = new["start_ns"] = self._stamp(arrivals)
        new["end_ns"], new["bytes"], new["operation"], new["status"] = self._stamp(ends), 4096, 1, 200
        every = np.concatenate([self.waiting, new])
        count = int((every["end_ns"] <= self._stamp(now + seconds)).sum())
        self.chunks.append(every[:count])
        self.waiting, self.ok, self.proxy.served = every[count:], self.ok + count, self.proxy.served + count
        return count
