"""Fuzzes the quick_headers filter's parser of HTTP headers against the one that it replaces."""

import email.feedparser
import io
import sys
from pathlib import Path

from engine import fuzz

sys.path.insert(0, str(Path(__file__).parents[1] / "middleware"))

from swiftlab_tuning import heads

SEEDS = [
    b"Host: a:80\r\nX-Auth-Token:  tk \r\nA_b:\r\n\r\nbody",
    b"Content-Type: multipart/mixed; boundary=a\r\nFrom: b\r\n c\r\n\r\n",
    b"X-Object-Meta-\xc3\xa9: \xe9\r\nContent-Type: message/rfc822\n\n",
]


def read(parse, data):
    file = io.BytesIO(data)
    try:
        message = parse(file)
    except heads.client.HTTPException as error:
        return type(error), file.tell()
    payload = message.get_payload()
    parts = payload if isinstance(payload, str) else len(payload)
    facts = message.get_unixfrom(), list(map(type, message.defects)), message.get_content_type()
    return message.items(), parts, facts, file.tell()


def check(data):
    assert read(heads.parse_headers, data) == read(heads.STOCK_PARSE_HEADERS, data)


if __name__ == "__main__":
    fuzz(check, SEEDS, [heads, email.feedparser])
