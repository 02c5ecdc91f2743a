"""Fuzzes the tuning filters' HTTP response parser against the standard library's client.

Python 2.7 has no atheris. There this checks the corpus that Python 3 made, and random changes to it.
"""
# ruff: noqa: PTH100, PTH118, PTH120, PTH123, PTH208, UP004, UP024, UP031

import io
import os
import random
import re
import sys
import types

try:
    from http import client
except ImportError:
    import httplib as client

# The parser imports Swift only to write requests.
for name in "swift", "swift.common":
    sys.modules[name] = types.ModuleType(name)
sys.modules["swift.common"].utils = None
sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "middleware"))

from swiftlab_tuning import wire  # noqa: E402

# The first two bytes of an input choose the method, the pieces and the reads. The rest is the stream.
SEEDS = [
    b'\0\0HTTP/1.1 200 OK\r\nContent-Length: 7\r\nEtag: "a"\r\nX-Object-Meta-\xc3\xa9: \xe9\r\n\r\none\ntwo',
    b"\0\1HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\nConnection: keep-alive\r\n\r\n",
    b"\0\2HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n",
    b"\0\3HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    b"\0\4HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 206 Partial\r\nContent-Length: 1\r\n\r\nx",
]


class Stalled(Exception):
    """The reader waits for bytes that the server will never send."""


class Socket(object):
    def __init__(self, stream, rng):
        self.rest, self.rng, self.closed = stream, rng, False
        self.hangs_up, self.most = rng.random() < 0.5, rng.choice([1, 7, 50, 9999])

    def recv(self, size):
        assert 0 < size <= 1 << 24, "asked for an absurd buffer"
        assert not self.closed, "read from a connection that it had given up"
        if not self.rest and not self.hangs_up:
            raise Stalled()
        size = min(size, self.rng.randint(1, self.most))
        data, self.rest = self.rest[:size], self.rest[size:]
        return data

    def close(self):
        self.closed = True


class Stream(io.BytesIO):
    def makefile(self, *_):
        return self

    def close(self):
        """Stays open, to tell how much was read."""


def ascii_only(text):
    """Swift mends http.client's reading of names that are not ASCII, so both sides are spared them."""
    return re.sub(r"[^\x00-\x7f]", "?", text)


def reference(stream, method):
    """The response, its body, and where it ends. All are None if the standard library refuses it."""
    file = Stream(re.sub(b"[\x80-\xff]", b"?", stream))
    response = client.HTTPResponse(file, method=method)
    try:
        response.begin()
    except (client.HTTPException, ValueError):
        return None, None, None
    start = file.tell()
    end = None if response.length is None or response.chunked else start + response.length
    return response, stream[start:end], end


def read_body(response, rng):
    """What was read, and whether the reader then saw the end."""
    body = b""
    try:
        while True:
            size = rng.choice([None, 1, 5, 65536])
            piece = response.readline(size) if size and rng.random() < 0.3 else response.read(size)
            assert size is None or len(piece) <= size, "gave more than was asked for"
            if not piece:
                return body, True
            body += piece
    except (Stalled, IOError):
        return body, False


def check(data):
    rng, stream, released = random.Random(data[:2]), data[2:], []
    method, sock = rng.choice(["GET", "GET", "HEAD"]), Socket(stream, rng)
    expected, expected_body, end = reference(stream, method)
    try:
        response = wire.Response(sock, method, lambda sock: released.append(sock.close()))
    except (wire.NotPlain, wire.Unanswered):
        assert not released, "reused the connection of a response that it did not read"
        return
    except Stalled:
        assert expected is None or not re.search(b"\n\r?\n", stream), "waits although the head has ended"
        return
    assert expected is not None, "read what the standard library refuses"
    assert end is not None, "is sure of an end that the standard library is not"
    assert response.status == expected.status, "wrong status"
    headers = sorted((ascii_only(name), ascii_only(value)) for name, value in response.getheaders())
    assert headers == sorted((n, v.strip(" \t")) for n, v in expected.getheaders()), "wrong headers"
    body, ended = read_body(response, rng)
    assert expected_body.startswith(body), "wrong bytes"
    if end <= len(stream):
        assert ended and body == expected_body, "lost bytes"
    if released:
        assert len(released) == 1 and len(stream) - len(sock.rest) == end, "reused at the wrong byte"
        assert not expected.will_close, "reused a connection that is closing"


def replay(folder, changes):
    rng, names = random.Random(0), sorted(os.listdir(folder))
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            original = bytearray(file.read())
        for number in range(changes):
            data = original[:]
            for place in [0, 1, rng.randrange(len(data) + 1)] if number else []:
                data[place : place + 1] = [rng.choice([rng.randrange(256), 9, 10, 13, 32, 48, 58])]
            try:
                check(bytes(data))
            except Exception:
                print(repr(data))
                raise
    print("Done %d runs" % (len(names) * changes))


if __name__ == "__main__":
    if wire.PY2:
        replay(sys.argv[1], changes=2000)
    else:
        from engine import fuzz

        fuzz(check, SEEDS, [wire, client])
