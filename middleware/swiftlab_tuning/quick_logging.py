"""The quick_logging filter: the same access lines and metrics, built with less work.

It builds a line even where the log's level will drop it, so that a quiet log does not flatter a measurement.
"""

import re
import string
import sys

from eventlet import wsgi
from swift.common import utils
from swift.common.middleware import proxy_logging

from swiftlab_tuning import internals, quoting
from swiftlab_tuning.options import read_options
from swiftlab_tuning.patching import stock

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional, Tuple

    # The text before a field, the field's name, and any attribute of it.
    Fields = List[Tuple[str, str, str]]

NAME = "quick_logging"
SAFE = ":/{}"
# Swift 2.15.2 has no templates. It joins its fields, each quoted by urllib.
STOCK_FORMAT_FIELD = stock(utils, "LogStringFormatter", "format_field")
STOCK_LOG_QUOTE = stock(proxy_logging, "quote")
# Before this module, a logger without StatsD had no client, and so cost next to nothing.
STATSD = sys.modules.get("swift.common.statsd_client")
CLIENTS = [own for own in (stock(STATSD, "StatsdClient"), stock(STATSD, "LabeledStatsdClient")) if own]
STOCK_METRICS = [
    (client, name, stock(client, name))
    for client in CLIENTS
    for name in ("increment", "timing", "timing_since", "update_stats")
]
NEEDS = [own for own in (STOCK_FORMAT_FIELD, stock(STATSD, "StatsdClient", "_send")) if own]
NEEDS += filter(None, [stock(STATSD, "AbstractStatsdClient", "_is_emitted")])
STOCK_LABELS = stock(proxy_logging, "ProxyLoggingMiddleware", "get_response_labels")
NEEDS += filter(None, [STOCK_LABELS])
STOCK_SERVER = stock(wsgi.Server, "__init__")
_is_plain_field, _is_plain_path = quoting.needs_none(SAFE), quoting.needs_none("/:")
_templates = {}  # type: Dict[str, Optional[Fields]]


def _compile(template):
    # type: (str) -> Optional[Fields]
    """None if a field is more than {name} or {name.attribute}."""
    fields = []
    for text, field, spec, conversion in string.Formatter().parse(template):
        if field is not None and (spec or conversion or not re.match(r"[a-z_]\w*(\.[a-z_]\w*)?\Z", field)):
            return None
        name, _, attribute = (field or "").partition(".")
        fields.append((text, name, attribute))
    return fields


def format_line(*arguments, **values):
    # type: (*Any, **Any) -> Any
    """Swift parses the template for each line, and quotes each field by way of UTF-16."""
    formatter, template = arguments[:2]
    if template not in _templates:
        _templates[template] = _compile(template)
    fields = _templates[template]
    if fields is None:
        return string.Formatter.format(*arguments, **values)
    parts = []
    for text, name, attribute in fields:
        parts.append(text)
        if name:
            value = getattr(values[name], attribute) if attribute else values[name]
            if not value:
                parts.append(formatter.default)
            else:
                shown = format(value)
                parts.append(shown if _is_plain_field(shown) else formatter.format_field(value, ""))
    return "".join(parts)


def log_quote(text, safe="/"):
    # type: (Any, str) -> Any
    return (
        text if type(text) is str and safe == "/:" and _is_plain_path(text) else STOCK_LOG_QUOTE(text, safe)
    )


def response_labels(labels, *arguments, **named):
    # type: (Any, *Any, **Any) -> Any
    """Swift copies a ChainMap of labels, key by key, in Python."""
    merged = {}  # type: Dict[str, Any]
    for layer in reversed(getattr(labels, "maps", [labels])):
        merged.update(layer)
    return STOCK_LABELS(merged, *arguments, **named)


def init_server(server, *arguments, **named):
    # type: (Any, *Any, **Any) -> None
    """eventlet builds an access line of its own, for which Swift gives it a log that keeps nothing."""
    STOCK_SERVER(server, *arguments, **named)
    if isinstance(getattr(server.log, "log", None), utils.NullLogger):
        server.log_output = False


def _if_sent(send):
    # type: (Callable[..., Any]) -> Callable[..., Any]
    """Swift goes through four calls, a dozen times for each request, to find that there is no StatsD."""

    def metric(client, *arguments, **options):
        # type: (Any, *Any, **Any) -> Any
        return send(client, *arguments, **options) if client._host else None

    return metric


def filter_factory(global_conf, **section):
    # type: (Dict[str, str], **str) -> Callable[[Any], Any]
    internals.require_known(NAME, *NEEDS)
    read_options(NAME, section)

    def install(app):
        # type: (Any) -> Any
        if STOCK_FORMAT_FIELD:
            utils.LogStringFormatter.format = format_line
        else:
            proxy_logging.quote = log_quote
        if STOCK_LABELS:
            proxy_logging.ProxyLoggingMiddleware.get_response_labels = staticmethod(response_labels)
        wsgi.Server.__init__ = init_server
        for client, name, send in STOCK_METRICS:
            setattr(client, name, _if_sent(send))
        return app

    return install
