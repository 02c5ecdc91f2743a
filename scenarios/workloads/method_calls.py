"""Calls between methods with 0 to 3 arguments, in the manner of the old CALL_METHOD microbenchmark."""

import workload

BATCH_S = 0.01
REPORTED_ROUNDS = 100000


class Caller(object):
    total = 0

    def three(self, a, b, c):
        # type: (int, int, int) -> None
        self.two(a, b)
        self.two(b, c)
        self.two(c, a)

    def two(self, a, b):
        # type: (int, int) -> None
        self.one(a)
        self.one(b)

    def one(self, a):
        # type: (int) -> None
        self.none()
        # Or a JIT would find that there is nothing to do.
        self.total = (self.total * 3 + a) & 0xFFFF

    def none(self):
        # type: () -> None
        pass


def batch_s(rounds):
    # type: (int) -> float
    caller, start = Caller(), workload.now()
    while rounds:
        caller.three(rounds, 2, 3)
        rounds -= 1
    return workload.now() - start


def main():
    # type: () -> None
    rounds = 100
    while min(batch_s(rounds) for _ in range(3)) < BATCH_S / 2:
        rounds *= 2
    end, times = workload.now() + workload.MEASURE_S, []
    while workload.now() < end:
        times.append(batch_s(rounds))
    # Python 2.7's clock counts microseconds.
    workload.resolution(wall_time=1e-6 / min(times))
    # The fastest batch is the one that the host disturbed least. A layout slows every batch alike.
    workload.report(wall_time=min(times) / rounds * REPORTED_ROUNDS)


main()
