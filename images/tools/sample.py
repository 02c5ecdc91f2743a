"""Usage: sample.py perf|py-spy|stalls SECONDS   Samples the one proxy worker in this process namespace."""

import json
import math
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

# Primes, so that sampling does not fall into step with a timer.
PERF_HZ = "997"
PY_SPY_HZ = "199"
SAMPLE = re.compile(r"\s*[0-9a-f]+ (.*) \((.*)\)")
# The time lost in the front end, and the whole that it is part of. No processor has all of these.
STALL_COUNTERS = (
    ("stalled-cycles-frontend", "cycles"),
    ("idq_uops_not_delivered.cycles_0_uops_deliv.core", "cycles"),
    ("topdown-fe-bound", "slots"),
)


def run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        sys.exit(done.stderr or done.stdout)
    return done.stdout


def find_worker() -> Path:
    """The parent starts first, so the worker has the higher number."""
    commands = Path("/proc").glob("[0-9]*/cmdline")
    servers = [path.parent for path in commands if b"swift-proxy-server" in path.read_bytes()]
    return max(servers, key=lambda path: int(path.name))


def perf(worker: Path, seconds: float) -> str:
    # perf itself falls back to a software clock where there are no counters.
    record = ["perf", "record", "--no-buildid", "-F", PERF_HZ, "-e", "cycles", "-o", "/tmp/perf.data"]
    run(*record, "-p", worker.name, "--", "sleep", str(seconds))
    event = run("perf", "evlist", "-i", "/tmp/perf.data").split()[0]
    if re.search(r":\w*u|/\w*u\w*$", event):
        sys.exit("The kernel lets perf see only user space, which would overstate every share")
    native: dict[str, Counter[str]] = defaultdict(Counter)
    for line in run("perf", "script", "-i", "/tmp/perf.data", "-F", "ip,sym,dso").splitlines():
        if sample := SAMPLE.fullmatch(line):
            native[Path(sample[2]).name][sample[1]] += 1
    if not native:
        sys.exit("It took no samples")
    return json.dumps({"event": event, "interpreter": (worker / "exe").readlink().name, "native": native})


def py_spy(worker: Path, seconds: float) -> str:
    options = ["--format", "raw", "--nolineno", "--full-filenames", "--rate", PY_SPY_HZ, "-o", "/tmp/stacks"]
    run("py-spy", "record", *options, "--duration", str(math.ceil(seconds)), "--pid", worker.name)
    return Path("/tmp/stacks").read_text(errors="replace")


def stall_share(output: str, part: str, whole: str) -> float | None:
    """From `perf stat -x,`. A hybrid processor has a line for each kind of core."""
    rows = [line.split(",") for line in output.splitlines()]
    counted = [(re.split("[/:]", row[2]), int(row[0])) for row in rows if len(row) > 2 and row[0].isdigit()]
    stalled, total = (sum(n for names, n in counted if event in names) for event in (part, whole))
    # A virtual machine may offer a counter that never counts.
    return stalled / total if 0 < stalled <= total else None


def stalls(worker: Path, seconds: float) -> str:
    def count(part: str, whole: str, span_s: float) -> float | None:
        command = ["perf", "stat", "-x,", "-e", f"{{{whole},{part}}}", "-p", worker.name]
        done = subprocess.run([*command, "--", "sleep", str(span_s)], capture_output=True, check=False)
        return stall_share(done.stderr.decode(errors="replace"), part, whole)

    for part, whole in STALL_COUNTERS:
        if count(part, whole, 0.2):
            return json.dumps({"frontend_stalls": count(part, whole, seconds), "frontend_event": part})
    return json.dumps({"frontend_event": ""})


if __name__ == "__main__":
    print(
        {"perf": perf, "py-spy": py_spy, "stalls": stalls}[sys.argv[1]](find_worker(), float(sys.argv[2])),
        end="",
    )
