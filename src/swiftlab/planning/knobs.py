"""What `tune` may set in a variant, and the variant that results. Pure."""

from collections.abc import Callable, Iterator, Sequence

from swiftlab.model.plan import TUNING, Cell, Sections, Variant, merge
from swiftlab.model.tuning import OFF, ON, Changes, Knob
from swiftlab.planning import memory
from swiftlab.planning.variants import place_for_filters, tuning_sections
from swiftlab.swift import filters, paste_config
from swiftlab.swift.filters import APP

USUAL_CHUNK, CHUNKS = "65536", "65536 262144 1048576"
# By name: its default, and the values to try. Those are the filter's own, and PyPy's.
CPYTHON_OPTIONS = {"gc_threshold": ("20000", "5000 20000 100000")}
PYPY_OPTIONS = {"jit_threshold": ("1039", "300 1039"), "jit_trace_limit": ("6000", "6000 16000")}
NURSERIES = "4MB 12MB 28MB 48MB 80MB 128MB"
LEAST_HEAPS = "64MB 128MB 256MB"
UNSET = ""


def _in_order(own: str, values: str, size: Callable[[str], float | None]) -> tuple[str, ...]:
    """The user's own spelling of a value replaces ours. One that is no number comes last."""
    by_size = {size(value): value for value in (*values.split(), own)}
    return tuple(by_size[key] for key in sorted(by_size, key=lambda key: (key is None, key)))


def _number(text: str) -> float | None:
    return float(text) if text.isdecimal() else None


def _setting(conf: Sections, section: str, name: str, default: str, values: str) -> Knob:
    """It is set wherever Swift would take it from, since [DEFAULT] beats a section's plain key."""
    here = conf.get(section, {})
    own = paste_config.effective(conf | {section: here}, section, name) or default
    key = f"set {name}" if f"set {name}" in here else name
    section = "DEFAULT" if key == name and name in conf.get("DEFAULT", ()) else section
    in_order = _in_order(own, values, _number)
    usual = default if default in values.split() and default in in_order else None
    knob = Knob(name=name, kind="setting", values=in_order, own=own, section=section, key=key, usual=usual)
    return knob.model_copy(update={"costly": () if own == default else in_order})


def _chunk(conf: Sections, name: str, may_grow: bool) -> Knob:
    knob = _setting(conf, APP, name, USUAL_CHUNK, CHUNKS if may_grow else USUAL_CHUNK)
    # Raising a small chunk to the default is the only change that can harm no client.
    free = USUAL_CHUNK if (_number(knob.own) or 0) < int(USUAL_CHUNK) else None
    return knob.model_copy(update={"costly": tuple(size for size in CHUNKS.split() if size != free)})


def _pool(conf: Sections, section: str) -> Knob:
    usual = paste_config.effective(conf, section, "max_connections") or "2"
    knob = _setting(conf, section, "memcache_max_connections", usual, "8 64 512")
    # Connections are opened as they are needed, so a smaller pool saves nothing, and may starve.
    return knob.model_copy(update={"values": knob.values[knob.values.index(knob.own) :], "usual": None})


def _variable(variant: Variant, name: str, default: str, values: str) -> Knob:
    own = variant.environment.get(name, default)
    sizes = _in_order(own, values, memory.pypy_size)
    # Less room makes PyPy collect more often, which a short trial hardly shows.
    return Knob(name=name, kind="environment", values=sizes, own=own, costly=sizes[: sizes.index(own)])


def _filter(conf: Sections, name: str) -> Knob:
    running = [own for own in filters.pipeline(conf) if conf.get(own, {}).get("use") == TUNING + name]
    section = running[0] if running else f"filter:{name}"
    # The user may have another filter by that name.
    section += "_tuning" * (not running and section in conf)
    pipeline = conf["pipeline:main"]["pipeline"].split()
    own, before = ON if running else OFF, pipeline[place_for_filters(pipeline)]
    both = (OFF, ON)
    return Knob(name=name, kind="filter", values=both, own=own, section=section, key=before, costly=both)


def on_one_core(cell: Cell, cores: int) -> Cell:
    """Gives the variant one core's share of the workers that it asks for on so many."""
    (variant,) = cell.variants
    settings = {
        section: {key: value for key, value in own.items() if key not in ("workers", "set workers")}
        if section in ("DEFAULT", APP)
        else own
        for section, own in variant.settings.items()
    }
    if (workers := round(cell.workers(0) / cores)) > 1:
        settings = merge(settings, {"DEFAULT": {"workers": str(workers)}})
    return cell.model_copy(update={"variants": (variant.model_copy(update={"settings": settings}),)})


def caveats(variant: Variant) -> Iterator[str]:
    if memory.is_pypy(variant) and "PYPY_GC_NURSERY" not in variant.environment:
        yield f"'{variant.name}' has the lab's nursery, {memory.USUAL_NURSERY}. Yours may differ."


def of(cell: Cell, lab: Sections, usable_filters: Sequence[str]) -> Iterator[Knob]:
    """The knobs of a cell's only variant."""
    (variant,) = cell.variants
    conf, is_pypy = variant.conf(lab), memory.is_pypy(variant)
    # Two JITs would share one's time to warm up, and lose whatever their other settings were.
    yield _setting(conf, "DEFAULT", "workers", str(cell.workers(0)), "1" if is_pypy else "1 2")
    # A larger chunk cannot help small objects, and noise alone must not get it advised.
    yield _chunk(conf, "object_chunk_size", cell.streams)
    yield _chunk(conf, "client_chunk_size", cell.streams and cell.scenario.writes)
    yield from (_pool(conf, section) for section in filters.running(conf, "memcache")[:1])
    if is_pypy:
        yield _variable(variant, "PYPY_GC_NURSERY", memory.USUAL_NURSERY, NURSERIES)
        yield _variable(variant, "PYPY_GC_MIN", UNSET, LEAST_HEAPS)
    for name in usable_filters:
        yield (knob := _filter(conf, name))
        options = PYPY_OPTIONS if is_pypy else CPYTHON_OPTIONS
        for option, choices in options.items() if name == "interpreter" else ():
            yield _setting(conf, knob.section, option, *choices).model_copy(update={"needs": name})


def turned(variant: Variant, knobs: Sequence[Knob], changes: Changes, lab: Sections) -> Variant:
    settings, environment = merge(variant.settings), dict(variant.environment)
    pipeline = variant.conf(lab)["pipeline:main"]["pipeline"].split()
    by_name = {knob.name: knob for knob in knobs}
    for knob, value in ((by_name[name], value) for name, value in changes):
        if knob.kind == "environment":
            environment[knob.name] = value
        elif knob.kind == "setting":
            settings.setdefault(knob.section, {})[knob.key] = value
        elif value == ON:
            (settings[knob.section],) = tuning_sections([knob.name], {}).values()
            pipeline.insert(place_for_filters(pipeline), knob.section.removeprefix("filter:"))
        else:
            settings.pop(knob.section, None)
            pipeline.remove(knob.section.removeprefix("filter:"))
    if any(by_name[name].kind == "filter" for name, _ in changes):
        settings = merge(settings, {"pipeline:main": {"pipeline": " ".join(pipeline)}})
    return variant.model_copy(update={"settings": settings, "environment": environment})
