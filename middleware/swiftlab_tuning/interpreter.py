"""The interpreter filter: sets what the collector and the JIT offer only to code, and to no variable."""

import gc

from swiftlab_tuning import internals
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import PYPY

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict

NAME = "interpreter"
JIT = "threshold", "function_threshold", "trace_eagerness", "trace_limit"
# PyPy refuses a longer trace, and the others are C integers.
MAX_TRACE_LIMIT, MAX_COUNT = 32768, 10**9


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    options = read_options(NAME, section, gc_threshold=20000, **{"jit_" + key: 0 for key in JIT})
    for key, value in options.items():
        most = MAX_TRACE_LIMIT if key == "jit_trace_limit" else MAX_COUNT
        if value > most:
            raise internals.Refusal(
                "[filter:%s] %s is '%s'. Give %d or less." % (NAME, key, section[key], most)
            )

    def install(app):
        # type: (Any) -> Any
        if PYPY:
            wishes = {key: int(options["jit_" + key]) for key in JIT if options["jit_" + key]}
            __import__("pypyjit").set_param(**wishes)
        elif options["gc_threshold"] >= 1:
            # The stock one is so low that most of what a collection looks at is requests under way.
            gc.set_threshold(int(options["gc_threshold"]))
        return app

    return install
