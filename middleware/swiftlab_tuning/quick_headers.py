"""The quick_headers filter: headers are parsed, spelt and tested with less work, and the same results."""

from swift.common import swob
from swift.common.middleware import gatekeeper

from swiftlab_tuning import internals
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import PY2, ByName, stock

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict

NAME = "quick_headers"
STOCK_CONDITIONAL_STATUS = stock(swob, "Response", "_get_conditional_response_status")
STOCK_EXCLUSION_TEST = stock(gatekeeper, "make_exclusion_test")
NEEDS = [STOCK_CONDITIONAL_STATUS, STOCK_EXCLUSION_TEST]
CONDITIONS = "HTTP_IF_MATCH", "HTTP_IF_NONE_MATCH", "HTTP_IF_MODIFIED_SINCE", "HTTP_IF_UNMODIFIED_SINCE"
if not PY2:
    from swiftlab_tuning import header_maps, heads

    NEEDS += [heads.STOCK_PARSE_HEADERS] + header_maps.NEEDS  # noqa: RUF005 - Python 2


def conditional_status(response):
    # type: (Any) -> Any
    """Swift parses a response's date twice before it sees that the request has no condition."""
    environ = response.request.environ
    for key in CONDITIONS:
        if key in environ:
            return STOCK_CONDITIONAL_STATUS(response)
    return None


def exclusion_test(exclusions):
    # type: (Any) -> Any
    """The gatekeeper tries a long pattern on every header, and twice on those of a response."""
    return ByName(STOCK_EXCLUSION_TEST(exclusions)).__getitem__


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME, *NEEDS)
    read_options(NAME, section)

    def install(app):
        # type: (Any) -> Any
        swob.Response._get_conditional_response_status = conditional_status
        # The gatekeeper is nearer to the client, and so is made after this.
        gatekeeper.make_exclusion_test = exclusion_test
        if not PY2:
            header_maps.install()
            heads.install()
        return app

    return install
