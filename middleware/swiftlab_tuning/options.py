"""Reads a filter's section of proxy-server.conf."""

from swiftlab_tuning.internals import Refusal

MYPY = False
if MYPY:
    from typing import Dict, Mapping

# Far more than any useful count of bytes or seconds. It also keeps out "inf" and "nan".
LARGEST = 2.0**50


def read_options(name, section, **defaults):
    # type: (str, Mapping[str, str], **float) -> Dict[str, float]
    """Unlike Swift, refuses a key that it does not know: a misspelt bound would be no bound."""
    options = dict(defaults, report_interval=0.0)
    for key, text in section.items():
        # Swift and Paste read these.
        if key.startswith(("log_", "__")) or key == "require":
            continue
        if key not in options:
            raise Refusal("[filter:%s] has no option '%s'. Use %s." % (name, key, ", ".join(sorted(options))))
        try:
            options[key] = float(text)
        except ValueError:
            options[key] = -1
        if not 0 <= options[key] <= LARGEST:
            raise Refusal("[filter:%s] %s is '%s'. Give a plain number, 0 or more." % (name, key, text))
    return options
