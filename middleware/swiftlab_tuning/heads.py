"""Reads the plainest blocks of HTTP headers on Python 3, which otherwise go through the parser for e-mail."""

import email.parser
import re

from eventlet.green.http import client

MYPY = False
if MYPY:
    from typing import Any

STOCK_PARSE_HEADERS = client.parse_headers
# No folded line, no control character and nothing beyond ASCII, about all of which parsers disagree.
PLAIN = re.compile(r"(?:[A-Za-z0-9_-]+:[ -~]*\r\n)*\r\n\Z")
HEADER = re.compile(r"([^:]+): *(.*)\r\n")
# The parser for e-mail expects a body of parts after these.
NESTED = re.compile(r"(?im)^content-type: *(?:multipart|message)")


def parse_headers(fp, _class=client.HTTPMessage):
    # type: (Any, Any) -> Any
    """With the limits of the function that it replaces, which Swift changes."""
    lines = []
    while True:
        line = fp.readline(client._MAXLINE + 1)
        if len(line) > client._MAXLINE:
            raise client.LineTooLong("header line")
        lines.append(line)
        if len(lines) > client._MAXHEADERS:
            raise client.HTTPException("got more than %d headers" % client._MAXHEADERS)
        if line in (b"\r\n", b"\n", b""):
            break
    text = b"".join(lines).decode("latin-1")
    if not PLAIN.match(text) or NESTED.search(text):
        return email.parser.Parser(_class=_class).parsestr(text)
    message = _class()
    message._headers, message._payload = HEADER.findall(text), ""
    return message


def install():
    # type: () -> None
    client.parse_headers = parse_headers
