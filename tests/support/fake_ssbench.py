#!/usr/bin/env python
"""Passes for upstream's ssbench-master, on Python 2.7: its flags, progress, alarm and results file.

It only reads, and only the first preloaded object.
"""

import gzip
import json
import os
import signal
import struct
import sys
import threading
import time

from httplib import HTTPConnection


def pack(value):
    if isinstance(value, dict):
        return struct.pack(">BH", 0xDE, len(value)) + b"".join(pack(k) + pack(v) for k, v in value.items())
    if isinstance(value, list):
        return struct.pack(">BH", 0xDC, len(value)) + b"".join(map(pack, value))
    if isinstance(value, (int, float)):
        return struct.pack(">Bd", 0xCB, value)
    return b"\xc0" if value is None else struct.pack(">BH", 0xDA, len(value)) + value.encode()


def flag(name):
    return sys.argv[sys.argv.index(name) + 1]


def user():
    connection = HTTPConnection(host)
    while not stopped:
        began = time.time()
        connection.request("GET", path, headers={"X-Auth-Token": token})
        response = connection.getresponse()
        response.read()
        assert response.status == 200
        record = {"type": "get_object", "size_str": size, "worker_id": 0, "retries": 0}
        took = time.time() - began
        records.append(
            dict(record, completed_at=began + took, first_byte_latency=took, last_byte_latency=took)
        )
        sys.stderr.write(".")


if "--help" in sys.argv:
    sys.exit("SwiftStack Benchmark (ssbench) version 0.0.fake")
with open(flag("-f")) as file:
    scenario = json.load(file)
host, size, records, stopped = flag("-A").split("/")[2], scenario["sizes"][0]["name"], [], []
login = HTTPConnection(host)
login.request(
    "GET", "/auth/v1.0", headers={"X-Auth-User": os.environ["ST_USER"], "X-Auth-Key": os.environ["ST_KEY"]}
)
token = login.getresponse().getheader("X-Auth-Token")
path = "/v1/AUTH_system/" + scenario["container_base"] + "_000000_default_policy/" + size + "_000001"

sys.stderr.write("Benchmark Run:\n  @ >= 10s last-byte-latency  (CREATE or UPDATE)\n")
signal.signal(signal.SIGALRM, lambda *_: stopped.append(True))
signal.siginterrupt(signal.SIGALRM, False)
threads = [threading.Thread(target=user) for _ in range(scenario["user_count"])]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    time.sleep(0.05)
header = dict(scenario, _scenario_data=scenario, version="0.0.fake", operation_count=None, run_seconds=1)
with gzip.open(flag("-s") + ".gz", "wb") as file:
    file.write(pack(header) + b"".join(pack([record]) for record in records))
