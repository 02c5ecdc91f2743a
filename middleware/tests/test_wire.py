"""The response parser on streams that fuzzing and review found it to misread, however they are split."""

import unittest

from swiftlab_tuning import wire

OK = b"HTTP/1.1 200 OK\r\n"


class Socket(object):
    """Gives the stream in pieces, and then stays open."""

    def __init__(self, stream, piece_bytes):
        self.rest, self.piece_bytes, self.largest_asked = stream, piece_bytes, 0

    def recv(self, size):
        if not self.rest:
            raise RuntimeError("It would wait for ever.")
        self.largest_asked = max(size, self.largest_asked)
        size = min(size, self.piece_bytes)
        data, self.rest = self.rest[:size], self.rest[size:]
        return data

    def close(self):
        pass


class WireTest(unittest.TestCase):
    def assert_left_to_swift(self, *streams):
        released = []
        for stream in streams:
            for piece_bytes in 1, 7, 9999:
                with self.assertRaises(wire.NotPlain):
                    wire.Response(Socket(stream, piece_bytes), "GET", released.append)
        self.assertEqual(released, [])

    def test_a_head_with_bare_line_feeds_is_not_waited_for(self):
        self.assert_left_to_swift(b"HTTP/1.1 200 OK\nContent-Length: 0\n\n", OK + b"Content-Length: 0\r\n\n")

    def test_a_head_that_other_clients_read_differently_is_left_to_swift(self):
        lines = [b"Transfer-Encoding : chunked", b"A: b\rTransfer-Encoding: chunked", b"A\0: b", b": b"]
        lines += [b"A: b\rConnection: close", b"A: \x0bb"]
        self.assert_left_to_swift(*[OK + line + b"\r\nContent-Length: 0\r\n\r\n" for line in lines])

    def test_a_status_has_three_digits(self):
        rest = b" OK\r\nContent-Length: 0\r\n\r\n"
        self.assert_left_to_swift(*[b"HTTP/1.1 " + status + rest for status in (b"2004", b"20", b"100")])

    def test_an_impossible_length_is_left_to_swift(self):
        self.assert_left_to_swift(
            OK + b"Content-Length: " + b"9" * 5000 + b"\r\n\r\n",
            b"HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n",
        )

    def test_an_announced_length_is_not_allocated(self):
        sock = Socket(OK + b"Content-Length: 999999999999\r\n\r\nabc", 1)
        self.assertRaises(RuntimeError, wire.Response(sock, "GET", None).read)
        self.assertEqual(sock.largest_asked, wire.MAX_RECEIVE_BYTES)

    def test_a_line_is_no_longer_than_was_asked_for(self):
        response = wire.Response(Socket(OK + b"Content-Length: 7\r\n\r\nabcde\nf", 9999), "GET", id)
        self.assertEqual([response.readline(4) for _ in range(4)], [b"abcd", b"e\n", b"f", b""])

    def test_metadata_beyond_ascii_keeps_the_connection(self):
        sock, released = Socket(OK + b"X-\xc3\xa9: \xe9\x9b\xaa\r\nContent-Length: 2\r\n\r\nhi", 3), []
        response = wire.Response(sock, "GET", released.append)
        self.assertEqual((response.read(), response.reason, released), (b"hi", "OK", [sock]))
        self.assertEqual(response.getheaders()[0][1], "\xe9\x9b\xaa")
