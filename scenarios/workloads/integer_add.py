"""The instructions that an interpreter executes to add two integers, counted by valgrind.

An addition is what `a = a + b` takes beyond `a = a`: fetching b, adding, and making the new integer.
"""

import glob
import os
import re
import subprocess
import sys

import workload

ROUNDS, STATEMENTS = 20000, 50
# Above the small integers that CPython keeps ready, and within one machine word.
PROGRAM = """
def work(rounds, a=1000, b=1):
    while rounds:
        rounds -= 1
%%s
work(%d)
""" % ROUNDS  # fmt: skip


def instructions(statement):
    # type: (str) -> int
    folder = workload.TOOLBOX + "/valgrind"
    tools = glob.glob(folder + "/cachegrind-*64*-linux")
    if not tools:
        workload.unavailable("valgrind has no build for this processor")
    # Hashing differs from start to start otherwise.
    settings = dict(os.environ, VALGRIND_LIB=folder, VALGRIND_LAUNCHER=tools[0], PYTHONHASHSEED="0")
    command = [tools[0], "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    command += [sys.executable, "-S", "-c", PROGRAM % (("        %s\n" % statement) * STATEMENTS)]
    output = subprocess.check_output(command, env=settings, stderr=subprocess.STDOUT).decode()
    (count,) = re.findall(r"I\s+refs:\s+([\d,]+)", output)
    return int(count.replace(",", ""))


def main():
    # type: () -> None
    nothing, copy, add = map(instructions, ["# nothing", "a = a", "a = a + b"])
    count = float(ROUNDS * STATEMENTS)
    workload.report(
        instructions_per_add=(add - copy) / count, instructions_per_statement=(add - nothing) / count
    )


main()
