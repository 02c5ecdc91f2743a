"""ssbench-master's command line. It is argparse, as ssbench's was, so that abbreviations still work."""

import argparse
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from swiftlab import __version__
from swiftlab.load.generator import BLOCK_SIZE
from swiftlab.load.statheader import SSBENCH_VERSION
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.scenario import MAX_CONTAINERS, MAX_LENGTH, MAX_USERS
from swiftlab.swift.given import SYNONYMS, Variable

ADDED = "beyond ssbench"
# Each also has a hidden spelling with underscores, and defaults to its OS_ variable.
KEYSTONE = ["username", "password", "tenant-id", "tenant-name", "auth-url", "auth-token", "storage-url"]
KEYSTONE += ["region-name", "service-type", "endpoint-type", "cacert"]
KEYSTONE_V3 = ["project-id", "project-name", "user-domain-id", "user-domain-name", "project-domain-id"]
KEYSTONE_V3 += ["project-domain-name", "identity-api-version", "interface"]
KEYSTONE_V3 += ["cloud", "auth-type", "user-id", "token", "cert", "key", "application-credential-id"]
KEYSTONE_V3 += ["application-credential-name", "application-credential-secret"]
EXAMPLE = """example:
  ssbench-master run-scenario -f read-4k.scenario -A http://127.0.0.1:8080/auth/v1.0 \\
      -U system:root -K testpass -u 32 -r 60 -s results/read.stat"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self.added = self.add_argument_group(ADDED)

    def flags(self, added: bool = True) -> list[str]:
        actions = [a for a in self._actions if added or a not in self.added._group_actions]
        return [flag for action in actions for flag in action.option_strings]

    def error(self, message: str) -> NoReturn:
        # argparse quotes what it cannot place, which may be a key.
        message = re.sub(r"(?s)(invalid choice): .* (\(choose from)", r"\1 \2", message)
        message = re.sub(r"(?s)(ambiguous option: [^=]*)=.* (could match)", r"\1 \2", message)
        message = re.sub(r"(?s)(ignored explicit argument) .*", r"\1", message)
        raise BadInput(f"{message}.", f"See `{self.prog} --help`.")


def _number(kind: type[float], least: float, most: float) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            what = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(f"should be {what} from {least:,} to {most:,}")
        return value

    return convert


def _add_auth(parser: _Parser) -> None:
    def variable(name: str) -> dict[str, Any]:
        return {"default": Variable(os.environ.get(name, "")), "help": f"default: ${name}"}

    add = parser.add_argument_group("auth").add_argument
    add("-V", "--auth-version", metavar="1.0|2.0|3", **variable("ST_AUTH_VERSION"))
    add("-A", "--auth-url", metavar="URL", **variable("ST_AUTH"))
    add("-U", "--user", **variable("ST_USER"))
    add("-K", "--key", **variable("ST_KEY"))
    add("-S", "--storage-url", metavar="URL", action="append", help="use this one; repeat it for several")
    add("-T", "--token", help="with -S: do not log in")
    add("--insecure", action="store_true", help="do not verify TLS certificates")
    for name in KEYSTONE + KEYSTONE_V3:
        key = f"os_{name.replace('-', '_')}"
        (add if name in KEYSTONE else parser.added.add_argument)(
            f"--os-{name}", metavar="TEXT", **variable(key.upper())
        )
        if name in KEYSTONE:
            add(f"--{key}", default=argparse.SUPPRESS, help=argparse.SUPPRESS)


def _add_zmq(parser: _Parser) -> Callable[..., argparse.Action]:
    add = parser.add_argument_group("ZeroMQ", "Accepted and unused: workers are threads here.").add_argument
    add("--zmq-bind-ip", metavar="IP")
    add("--zmq-work-port", metavar="PORT", type=int)
    add("--zmq-results_port", metavar="PORT", type=int)
    parser.added.add_argument("--zmq-results-port", type=int, help=argparse.SUPPRESS)
    return add


def _add_report_options(parser: _Parser) -> None:
    add = parser.add_argument
    add("--pctile", metavar="N", type=_number(int, 0, 100), default=95, help="the percentile (default: 95)")
    add("--csv", action="store_true", help="report as CSV")
    add("--profile", action="store_true", help="save a cProfile dump of the Python side")
    parser.added.add_argument("--json", action="store_true", help="report as JSON, with every figure")


def _add_run(parser: _Parser) -> None:
    def count(least: int, most: int, text: str, default: int | None = None) -> dict[str, Any]:
        text += "" if default is None else f" (default: {default})"
        return {"metavar": "N", "type": _number(int, least, most), "default": default, "help": text}

    def seconds(least: float, default: float, text: str) -> dict[str, Any]:
        convert, text = _number(float, least, 86_400), f"{text} (default: {default:g})"
        return {"metavar": "SECONDS", "type": convert, "default": default, "help": text}

    add = parser.add_argument
    add("-f", "--scenario-file", metavar="FILE", type=Path, required=True)
    add("-c", "--container-count", **count(1, MAX_CONTAINERS, "replaces the scenario's"))
    add("-u", "--user-count", **count(1, MAX_USERS, "replaces the scenario's"))
    add("-o", "--op-count", **count(1, MAX_LENGTH, "draws to make"))
    add("-r", "--run-seconds", **count(1, MAX_LENGTH, "seconds to run; beats -o"))
    add("-p", "--policy", help="the containers' storage policy")
    add("--delete-after", **count(0, MAX_LENGTH, "X-Delete-After for every upload; 0 turns it off"))
    add("-b", "--block-size", **count(1, 2**31, "the most bytes in one write", BLOCK_SIZE))
    add("--workers", **count(0, 1024, "threads (default: one for each CPU, up to 4)"))
    add("--connect-timeout", **seconds(0.001, 10, "for connecting"))
    add("--network-timeout", **seconds(0.001, 20, "the longest silence within a request"))
    add("-s", "--stats-file", metavar="FILE", help="results go to FILE.gz")
    add("-k", "--keep-objects", action="store_true", help="do not delete what the run created")
    add("-R", "--no-default-report", action="store_true", help="print no report")
    add("--noop", action="store_true", help="send nothing")
    _add_report_options(parser)
    add = parser.added.add_argument
    add("--rate", metavar="N", type=_number(float, 0.001, 10**7), help="start N requests a second")
    add("--warm-up", **seconds(0, 0, "first load for this long, unrecorded"))
    add("--seed", **count(0, 2**53, "repeat a run's draws"))
    add("--body", choices=["fill", "random"], default="fill", help="one letter, or incompressible")
    add("--verify", action="store_true", help="check the content of every READ")
    add("--retries", **count(0, 100, "further attempts after a failure", 10))
    add("--max-errors", metavar="PERCENT", type=_percent, help="exit with 1 if more operations fail")
    _add_auth(parser)
    _add_zmq(parser)("--batch-size", metavar="N", type=int)


def _percent(text: str) -> float:
    return _number(float, 0, 100)(text.removesuffix("%"))


def _add_report(parser: _Parser) -> None:
    parser.add_argument("-s", "--stats-file", metavar="FILE", type=Path, required=True)
    parser.add_argument("-f", "--report-file", metavar="FILE", default="-", help="default: standard output")
    parser.add_argument("-r", "--rps-histogram", metavar="FILE", help="also write requests for each second")
    _add_report_options(parser)


def _add_cleanup(parser: _Parser) -> None:
    add = parser.add_argument
    add("-b", "--container-base", metavar="NAME", default="ssbench", help="default: ssbench")
    add("-p", "--policy", default="default_policy", help="default: default_policy")
    help_text = "containers at once, and objects at once in each (default: 10)"
    add("-c", "--concurrency", metavar="N", type=_number(int, 1, 1000), default=10, help=help_text)
    _add_auth(parser)


COMMANDS: dict[str, tuple[str, Callable[[_Parser], object]]] = {
    "run-scenario": ("Load Swift with a scenario, save the results and report on them.", _add_run),
    "report-scenario": ("Report on saved results.", _add_report),
    "cleanup-containers": ("Delete the containers BASE_<digits>_POLICY, with their objects.", _add_cleanup),
    "kill-workers": ("Does nothing: no worker outlives a run.", _add_zmq),
}


def _as_meant(word: str, parser: _Parser) -> str:
    # A word processor makes a dash of one hyphen or of two, as in the article's command line.
    if dashed := re.fullmatch(r"[\u2010-\u2015\u2212]+(\w[\w-]*)(=.*)?", word):
        flag = ("-" if len(dashed[1]) == 1 else "--") + dashed[1]
        word = flag + (dashed[2] or "") if flag in parser.flags() else word
    # An abbreviation that was clear to ssbench must not become ambiguous through our own flags.
    flag, equals, value = word.partition("=")
    matches = [known for known in parser.flags(added=False) if known.startswith(flag)]
    if flag.startswith("--") and flag not in parser.flags() and len(matches) == 1:
        return matches[0] + equals + value
    return word


def parse(words: list[str]) -> argparse.Namespace:
    description = f"ssbench {SSBENCH_VERSION}'s commands, on swiftlab's load generator."
    top = _Parser(prog="ssbench-master", description=description, epilog=EXAMPLE)
    top.add_argument("-v", "--verbose", action="store_true", help="say more, in place of progress")
    top.add_argument("-q", "--quiet", action="store_true", help="say only warnings")
    top.added.add_argument("--version", action="version", version=f"swiftlab {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (text, add_flags) in COMMANDS.items():
        add_flags(commands.add_parser(name, help=text, description=text))

    meant, parser = [], top
    for word in words:
        meant.append(_as_meant(word, parser))
        parser = commands.choices.get(word, top) if parser is top else parser
    arguments, unknown = top.parse_known_args(meant)
    if unknown:
        flag = unknown[0].partition("=")[0]
        if flag in top.flags():
            raise BadInput(f"{flag} is in the wrong place.", f"Put it before {arguments.command}.")
        if unknown[0] not in meant:
            parser.error("a long flag has only one hyphen")
        if re.fullmatch(r"--[a-z_-]+|-[A-Za-z]", flag):
            raise BadInput(f"{arguments.command} has no flag {flag}.", suggest(flag, parser.flags()))
        parser.error(f"word {meant.index(unknown[0]) + 1} of the command line belongs to no flag")
    if getattr(arguments, "csv", False) and arguments.json:
        parser.error("--csv and --json cannot both be the report")
    for names in SYNONYMS:
        variables = [name for name in names if isinstance(getattr(arguments, name, None), Variable)]
        if len(variables) < len(names):
            vars(arguments).update(dict.fromkeys(variables, ""))
    return arguments
