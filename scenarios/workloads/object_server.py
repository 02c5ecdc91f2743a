"""GETs of one large object from a Swift object server of its own, with or without `splice`."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import time

import workload

if sys.version_info < (3,):
    import httplib as client
else:
    from http import client

OPTIONS = workload.parameters(splice=False, object_bytes=10 * 2**20)
PATH = "/d1/0/account/container/object"
SWIFT_CONF = "[swift-hash]\nswift_hash_path_suffix = workload\n"
SERVER_CONF = """[DEFAULT]
bind_ip = 127.0.0.1
bind_port = 6200
workers = 0
devices = %s
mount_check = false
fallocate_reserve = 0
log_level = WARNING
log_udp_host = 127.0.0.1
[pipeline:main]
pipeline = object-server
[app:object-server]
use = egg:swift#object
splice = %s
"""
LOG = "/tmp/object-server.log"


def start():
    # type: () -> subprocess.Popen[bytes]
    shutil.rmtree(workload.DISK + "/d1", ignore_errors=True)
    os.mkdir(workload.DISK + "/d1")
    conf = SERVER_CONF % (workload.DISK, OPTIONS["splice"])
    for path, text in ("/etc/swift/swift.conf", SWIFT_CONF), ("/tmp/object-server.conf", conf):
        with open(path, "w") as file:
            file.write(text)
    main = "import sys, swift.common.wsgi as w; w.run_wsgi(sys.argv[1], 'object-server', verbose=True)"
    with open(LOG, "w") as log:
        command = [sys.executable, "-W", "ignore", "-c", main, "/tmp/object-server.conf"]
        return subprocess.Popen(command, stdout=log, stderr=log)


def ask(method, body=None):
    # type: (str, bytes | None) -> bytes
    link = client.HTTPConnection("127.0.0.1", 6200)
    headers = {"X-Timestamp": "%.5f" % time.time(), "Content-Type": "application/octet-stream"}
    link.request(method, PATH, body, headers)
    response = link.getresponse()
    assert response.status in (200, 201), "%s gave %d." % (method, response.status)
    content = response.read()  # type: bytes
    link.close()
    return content


def logged():
    # type: () -> str
    with open(LOG) as log:
        return log.read()


def measure(server):
    # type: (subprocess.Popen[bytes]) -> None
    content = os.urandom(OPTIONS["object_bytes"])
    while True:
        try:
            ask("PUT", content)
            break
        except socket.error:
            if server.poll() is not None:
                if "socket" in logged().rpartition("Traceback")[2] and OPTIONS["splice"]:
                    workload.unavailable("the container may not use the kernel's MD5 sockets (AF_ALG)")
                sys.exit(logged())
            time.sleep(0.1)
    if "will not be used" in logged():
        workload.unavailable("Swift's splice needs MD5 sockets (AF_ALG), which this kernel lacks")

    checksum, count, wall_s, cpu_s = hashlib.md5(content).digest(), 0, 0.0, workload.cpu_s(server.pid)
    while wall_s < workload.MEASURE_S:
        start_s = workload.now()
        received = ask("GET")
        wall_s += workload.now() - start_s
        count += 1
        assert hashlib.md5(received).digest() == checksum, "The object arrived damaged."
    size, cpu_s = count * len(content), workload.cpu_s(server.pid) - cpu_s
    workload.resolution(sender_cpu_per_kb=workload.TICK_S / cpu_s)
    workload.report(bytes_per_second=size / wall_s, sender_cpu_per_kb=cpu_s / size * 1024)


def main():
    # type: () -> None
    server = start()
    try:
        workload.step_aside()
        measure(server)
    finally:
        if server.poll() is None:
            server.kill()
        server.wait()


main()
