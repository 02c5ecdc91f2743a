"""A chunk grows by what has arrived, and by no more."""

import socket
import unittest

from swiftlab_tuning import streaming


class Body(object):
    def __init__(self, sock):
        self.sock = sock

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
        body.sock = None
        self.assertEqual(download.read(100), 100)
