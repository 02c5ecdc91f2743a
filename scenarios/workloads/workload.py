"""What a workload imports to talk to the lab. It runs on Python 2.7 and 3; see docs/how-to/workloads.md."""

import binascii
import json
import os
import subprocess
import sys
import time
import traceback

MYPY = False
if MYPY:
    from typing import Any, Callable, NoReturn, Sequence

_ORDER = json.loads(os.environ["SWIFTLAB_WORKLOAD"])
MEASURE_S = _ORDER["measure_s"]  # type: float
CPUS = _ORDER["cpus"]  # type: list[int]
HELPER_CPUS = _ORDER["helper_cpus"]  # type: list[int]
# The step of `cpu_s`.
TICK_S = 1.0 / os.sysconf("SC_CLK_TCK")
TOOLBOX = "/tmp/toolbox"
# A volume, since the container's own files may be behind FUSE.
DISK = "/srv/node"

now = getattr(time, "monotonic", time.time)  # type: Callable[[], float]


def _read(path):
    # type: (str) -> str
    with open(path) as file:
        return file.read()


# Read now, before the program can move itself.
_outcome = {
    "cpuset": _read("/proc/self/status").split("Cpus_allowed_list:")[1].split()[0],
    "maps": "".join(line for line in _read("/proc/self/maps").splitlines() if "[stack]" in line),
    "measures": {},
    "resolutions": {},
    "warm_up": [],
    "unavailable": "",
}  # type: dict[str, Any]
_known = set()  # type: set[str]
_GAVE_UP = "/dev/shm/%d-unavailable" % _ORDER["trial"]


def parameters(**defaults):
    # type: (**Any) -> dict[str, Any]
    """The defaults, with the experiment's values in their place. A tuple lists choices, the default first."""
    _known.update(defaults)
    given = {name: value for name, value in _ORDER["parameters"].items() if name in defaults}
    for name, value in given.items():
        default = defaults[name]
        if isinstance(default, tuple) and value not in default:
            sys.exit("The parameter '%s' should be one of: %s." % (name, ", ".join(map(str, default))))
        if isinstance(default, int) and type(value) is not type(default):
            sys.exit("The parameter '%s' should be like its default, %s." % (name, json.dumps(default)))
    return dict({k: v[0] if isinstance(v, tuple) else v for k, v in defaults.items()}, **given)


def step_aside():
    # type: () -> None
    """Moves this process to the CPUs that the lab's load generator has."""
    subprocess.check_output(["taskset", "-apc", ",".join(map(str, HELPER_CPUS)), str(os.getpid())])


def helper(work):
    # type: (Callable[[], Any]) -> Callable[[], Any]
    """Starts `work` in a process on those CPUs. Returns a function that waits for its result."""
    source, sink = os.pipe()
    child = os.fork()
    if not child:
        try:
            step_aside()
            with os.fdopen(sink, "w") as pipe:
                json.dump(work(), pipe)
        except BaseException:
            traceback.print_exc()
            # The parent may be waiting for a connection that will never come.
            os.kill(os.getppid(), 15)
        os._exit(0)
    os.close(sink)

    def result():
        # type: () -> Any
        with os.fdopen(source) as pipe:
            text = pipe.read()
        os.waitpid(child, 0)
        return json.loads(text)

    return result


def cpu_s(pid):
    # type: (int) -> float
    """Another process's CPU time, to a hundredth of a second."""
    fields = _read("/proc/%d/stat" % pid).rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * TICK_S


def _serve_a_second(serve):
    # type: (Callable[[float], Sequence[float]]) -> tuple[float, float]
    end, count, spent_s = now() + 1, 0.0, 0.0
    while now() < end:
        answer = serve(1)
        try:
            made, took_s = map(float, answer)
        except (TypeError, ValueError):
            sys.exit("serve should return a count and its CPU time in seconds, not %.60r." % (answer,))
        count, spent_s = count + made, spent_s + took_s
    return count, spent_s


def warm_up(serve):
    # type: (Callable[[float], Sequence[float]]) -> None
    """`serve(seconds)` returns the requests that it made and their CPU time. The lab says when to stop."""
    deadline = now() + _ORDER["warm_max_s"]
    stem = "%s/%s" % (_ORDER["warm_folder"], binascii.hexlify(os.urandom(8)).decode())
    with open(stem + ".series", "w") as series:
        while os.path.exists(series.name) and now() < deadline:
            count, spent_s = _serve_a_second(serve)
            _outcome["warm_up"] += [spent_s / count] if count else []
            series.write("%.9g %.9g\n" % (count, spent_s))
            series.flush()
    try:  # noqa: SIM105 - Python 2.7 has no suppress
        os.rename(stem + ".series", stem + ".cold")
    except OSError:
        pass  # The lab has renamed it, so this is warm.
    # Variants warm for different times, so a duet must meet again.
    _outcome["waited"] = False


def together(step):
    # type: (str) -> None
    """In a duet, waits until every variant has come to the step of this name."""
    prefix = "%d-%s-" % (_ORDER["trial"], step)
    if _ORDER["company"] > 1:
        open("/dev/shm/%s%d" % (prefix, _ORDER["variant"]), "w").close()
        while sum(name.startswith(prefix) for name in os.listdir("/dev/shm")) < _ORDER["company"]:
            if os.path.exists(_GAVE_UP):
                unavailable(_read(_GAVE_UP) or "another variant cannot run")
            time.sleep(0.02)
        _outcome["waited"] = True


def _send():
    # type: () -> None
    print("swiftlab-outcome " + json.dumps(_outcome))


def resolution(**shares):
    # type: (**float) -> None
    """States the least share by which each measure can be seen to change, such as one request in 200."""
    _outcome["resolutions"].update(shares)


def report(**measures):
    # type: (**float) -> None
    for name in set(_ORDER["parameters"]) - _known:
        sys.exit("There is no parameter '%s'. It has: %s." % (name, ", ".join(sorted(_known)) or "none"))
    if _outcome["measures"]:
        sys.exit("Call workload.report once, with all the measures.")
    _outcome["measures"] = measures
    _send()


def unavailable(reason):
    # type: (str) -> NoReturn
    """Ends a workload that this host cannot measure."""
    _outcome["unavailable"] = reason
    with open(_GAVE_UP, "w") as file:
        file.write(reason)
    _send()
    sys.exit(0)
