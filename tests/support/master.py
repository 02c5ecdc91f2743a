"""Our ssbench-master in a process of its own, and results files to give it."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import msgpack

from support.swift import KEY
from support.synthetic import SCENARIO

ROOT = Path(__file__).parents[2]
UPSTREAM = ROOT / "tests/data/ssbench"


def read_stat(path):
    """With an independent decoder, and as strictly as ssbench's own: no str8 and no bin."""
    data = gzip.decompress(path.read_bytes())
    unpacker = msgpack.Unpacker(max_bin_len=0)
    unpacker.feed(data)
    header, *batches = unpacker
    return header, [record for batch in batches for record in batch]


class Master:
    def __init__(self, folder):
        self.folder = folder

    def start(self, *arguments, **variables):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("ST_", "OS_"))}
        return subprocess.Popen(
            [sys.executable, "-m", "swiftlab.ssbench", *map(str, arguments)],
            cwd=self.folder,
            env=env | {"PYTHONPATH": str(ROOT / "src")} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def finish(self, process, status=0):
        try:
            self.out, self.err = process.communicate(timeout=120)
        finally:
            process.kill()
        assert process.returncode == status and "Traceback" not in self.err, self.err
        saved = "".join(
            gzip.decompress(p.read_bytes()).decode(errors="replace") for p in self.folder.rglob("*.gz")
        )
        assert not any(secret in self.out + self.err + saved for secret in (KEY, "s3cret", "t0ken"))
        return self.out

    def __call__(self, *arguments, status=0, **variables):
        return self.finish(self.start(*arguments, **variables), status)

    def scenario(self, **changes):
        (self.folder / "s.json").write_text(json.dumps(SCENARIO | {"operation_count": 20} | changes))
        return "run-scenario", "-f", "s.json", "-s", "out.stat"

    def run(self, *arguments, status=0, **changes):
        """The JSON report."""
        return json.loads(
            self("-v", *self.scenario(**changes), "--json", *arguments, status=status) or "null"
        )

    def saved(self):
        return read_stat(self.folder / "out.stat.gz")


def v1(swift):
    return "-A", f"{swift.url}/auth", "-U", "a:b", "-K", KEY
