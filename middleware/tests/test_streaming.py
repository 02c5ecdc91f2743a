"""A chunk grows by what has arrived, and by no more."""

import socket
import unittest

import eventlet
from swift.common.bufferedhttp import http_connect_raw
from swiftlab_tuning import streaming


class Body(object):
    def __init__(self, sock):
        self.fp = sock

    def read(self, size):
        return size


class StreamingTest(unittest.TestCase):
    def setUp(self):
        self.near, self.far = socket.socketpair()
        self.addCleanup(self.near.close)
        self.addCleanup(self.far.close)

    def test_an_upload(self):
        upload = streaming.Upload(Body(None), self.near, 5000)
        self.assertEqual(upload.read(100), 100)
        self.far.sendall(b"a" * 3000)
        self.assertEqual(upload.read(100), 3000)
        self.far.sendall(b"a" * 3000)
        self.assertEqual((upload.read(100), upload.read(7000)), (5000, 7000))

    def test_a_download_also_fits_the_clients_buffer(self):
        body, client = Body(self.near), self.far
        download = streaming.Download(body, client, 50000)
        self.assertEqual(download.read(100), 100)
        self.far.sendall(b"a" * 20000)
        self.assertEqual(download.read(100), 20000)
        # Linux doubles it.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 10000)
        self.assertEqual(download.read(100), 5000)

    def test_swifts_own_response_is_read_to_its_end(self):
        listener = eventlet.listen(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        link = http_connect_raw("127.0.0.1", listener.getsockname()[1], "GET", "/o")
        node = listener.accept()[0]
        self.addCleanup(node.close)
        node.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 30000\r\n\r\n" + b"a" * 30000)
        download = streaming.Download(link.getresponse(), self.far, 50000)
        chunks = list(iter(lambda: download.read(100), b""))
        self.assertEqual((b"".join(chunks), len(chunks[0]) > 100), (b"a" * 30000, True))
