"""Lets Swift's account and container servers run on PyPy 3.

Swift sets sqlite3's text_factory to str, which CPython takes to mean "decode". PyPy 7.3.19 calls it on
the bytes, and so reads the text 0 as "b'0'".
"""

import sys

if sys.version_info >= (3,) and "__pypy__" in sys.builtin_module_names:
    _sqlite3 = __import__("_sqlite3")
    _sqlite3.Connection.text_factory = property(
        lambda self: self._factory,
        lambda self, factory: setattr(self, "_factory", bytes.decode if factory is str else factory),
    )
