"""Resolves a variant against the shipped one that it starts from. Pure."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from swiftlab.inputs.catalog import Inputs
from swiftlab.inputs.variant import VariantFile
from swiftlab.model.errors import BadInput, suggest
from swiftlab.model.plan import DEFAULT_WARM_REQUESTS, TUNING, TUNING_FILTERS, Sections, Variant, merge
from swiftlab.planning import adopting, existing
from swiftlab.swift import filters, paste_config

DEFINING = {"use", "paste.filter_factory"}
# As images/swift/python2-requirements.txt and images/extras/s3.txt have them.
PYTHON2_RUNTIMES, PYTHON2_SWIFT, PYTHON2_SWIFT_WITH_S3 = ("cpython", "pypy"), "2.15.2", "2.19.2"


def _check_sections(settings: Mapping[str, Mapping[str, Any]], known: Sections, where: str) -> None:
    """Refuses a section that nothing uses. Swift would ignore it, so a typo would measure no change."""
    for section, values in settings.items():
        if ":policy:" in section and section not in known and not DEFINING & set(values):
            if not paste_config.POLICY_SECTION.fullmatch(section):
                raise BadInput(
                    f"{where}: Swift does not read a section '{section}'.",
                    "Write proxy-server:policy:N, where N is the policy's index in swift-conf/swift.conf.",
                )
        elif section not in known and not DEFINING & set(values):
            raise BadInput(f"{where}: proxy-server.conf has no section '{section}'.", suggest(section, known))


def tuning_sections(names: list[str], conf: Sections) -> Sections:
    """Defines the filters of middleware/ that are named, unless the user has one by that name."""
    return {
        # Its counters and the guarantees that it trades reach the report through its log.
        f"filter:{name}": {"use": TUNING + name, "set log_level": "INFO", "report_interval": "1"}
        for name in names
        if name in TUNING_FILTERS and not DEFINING & set(conf.get(f"filter:{name}", ()))
    }


def place_for_filters(pipeline: list[str]) -> int:
    """After auth, and ahead of the closing "proxy-logging proxy-server"."""
    return -2 if pipeline[-2:-1] == ["proxy-logging"] else -1


def _settings(name: str, own: VariantFile, parent: VariantFile, swept: Sections, inputs: Inputs) -> Sections:
    where = f"{inputs.source}: variants.{name}"
    below = merge(inputs.proxy_conf, parent.settings)
    settings = merge(parent.settings, paste_config.carry_sets(own.settings, below))
    if line := own.pipeline or parent.pipeline:
        settings = merge(settings, {"pipeline:main": {"pipeline": line}})
    named = [*parent.middleware, *own.middleware, *(line or "").split()]
    settings = merge(tuning_sections(named, merge(inputs.proxy_conf, settings)), settings)
    _check_sections(settings, inputs.proxy_conf, f"{where}.settings")
    _check_sections(swept, merge(inputs.proxy_conf, settings), f"{inputs.source}: sweep.settings")
    settings = merge(settings, paste_config.carry_sets(swept, merge(inputs.proxy_conf, settings)))

    conf = merge(inputs.proxy_conf, settings)
    paste_config.check(swept, conf, f"{inputs.source}: sweep.settings")
    paste_config.check(settings, conf, f"{where}.settings")
    pipeline = conf["pipeline:main"]["pipeline"].split()
    if added := [*parent.middleware, *own.middleware]:
        at = place_for_filters(pipeline)
        pipeline[at:at] = added
        settings = merge(settings, {"pipeline:main": {"pipeline": " ".join(pipeline)}})

    for key, names in ("middleware", added), ("pipeline", (line or "").split()[:-1]):
        if missing := next((found for found in names if f"filter:{found}" not in conf), None):
            raise BadInput(
                f"{where}.{key}: '{missing}' is not defined.",
                f'Define it in [variants.{name}.settings."filter:{missing}"], '
                f"or name a middleware_folder that holds {missing}.py.",
            )
    for section, values in settings.items():
        if own.middleware_folder and "paste.filter_factory" in values and "use" in conf[section]:
            raise BadInput(
                f"{where}: [{section}] already names a filter, which would run in place of yours.",
                "Give your module, and its place in the pipeline, another name.",
            )
        if section.startswith("filter:") and section.removeprefix("filter:") not in pipeline:
            raise BadInput(
                f"{where}: [{section}] has settings but is not in the pipeline, so they would do nothing.",
                f'Add middleware = ["{section.removeprefix("filter:")}"] to the variant.',
            )
    return settings


def _runtime(own: VariantFile, inherited: str, shipped: Mapping[str, VariantFile]) -> str:
    """The tag of the interpreter's image. A base of the user's never takes that of a shipped one."""
    if not own.base:
        return own.runtime or inherited
    same = (v.runtime for v in shipped.values() if (v.base, v.python) == (own.base, own.python))
    return next(same, None) or "base-" + hashlib.sha256(f"{own.base} {own.python}".encode()).hexdigest()[:8]


def _release(own: VariantFile, parent: VariantFile, runtime: str) -> str | None:
    """Its Swift, as far as can be told before it is built."""
    if own.swift_source or runtime not in PYTHON2_RUNTIMES:
        return None if own.swift_source else own.swift or parent.swift or ".".join(map(str, filters.NEWEST))
    has_s3 = (own.extras or parent.extras) == "s3"
    return own.swift or parent.swift or (PYTHON2_SWIFT_WITH_S3 if has_s3 else PYTHON2_SWIFT)


def _on_config(
    name: str, own: VariantFile, parent: VariantFile, swept: Sections, inputs: Inputs, release: str | None
) -> adopting.Adopted:
    """The whole configuration of a variant that has a file of its own, and what the lab changed in that."""
    has_keystone = parent.keystone if own.keystone is None else own.keystone
    brings_code = bool(own.packages or own.middleware_folder)
    keystone = parent.settings if has_keystone and "filter:authtoken" in parent.settings else None
    conf = inputs.configs[own.config or ""]
    if own.pipeline:
        defined = {name: values for name, values in own.settings.items() if DEFINING & set(values)}
        conf = merge(conf, defined, {"pipeline:main": {"pipeline": own.pipeline}})
        conf, own = (
            merge(tuning_sections(own.pipeline.split(), conf), conf),
            own.model_copy(update={"pipeline": None}),
        )
    means = adopting.Means(release, brings_code, keystone, own.middleware)
    found = adopting.adopt(conf, inputs.proxy_conf, means, own.config or "")
    parent = parent.model_copy(update={"pipeline": None, "settings": {}}) if parent.keystone else parent
    settings = _settings(name, own, parent, swept, replace(inputs, proxy_conf=found.conf))
    return found._replace(conf=merge(found.conf, settings))


def with_s3(variant: Variant, own: VariantFile, inputs: Inputs) -> Variant:
    """Gives the lab's own pipeline the filter that S3's requests need, and refuses what cannot have it."""
    where, conf = (
        f"{inputs.source}: the load has S3 requests, and '{variant.name}'",
        variant.conf(inputs.proxy_conf),
    )
    if not variant.observed:
        if variant.api == "s3":
            return variant
        raise BadInput(
            f"{where} logs in to Swift's API.", 'Give it an s3_url, or set overrides.api = "swift".'
        )
    if not (auth := filters.running(conf, "tempauth")):
        raise BadInput(f"{where} has no tempauth to check them.", 'Add that, or set overrides.api = "swift".')
    if filters.running(conf, "s3api"):
        return variant
    if variant.config:
        raise BadInput(f"{where} has no s3api in its pipeline.", 'Add that, or set overrides.api = "swift".')
    release = _release(
        own.model_copy(update={"swift": variant.swift, "extras": variant.extras}), own, variant.runtime
    )
    if release and filters.release(release) < filters.SINCE["s3api"]:
        raise BadInput(
            f"{where} has Swift {release}, with no s3api.", 'Use cpython311, or give it extras = "s3".'
        )
    names = conf["pipeline:main"]["pipeline"].split()
    names.insert(names.index(auth[0].removeprefix("filter:")), "s3api")
    added = {"pipeline:main": {"pipeline": " ".join(names)}, "filter:s3api": {"use": "egg:swift#s3api"}}
    return variant.model_copy(update={"settings": merge(variant.settings, added)})


def resolve_variant(name: str, own: VariantFile, swept: Sections, inputs: Inputs) -> Variant:
    where, shipped = f"{inputs.source}: variants.{name}", inputs.shipped_variants
    if own.url:
        return existing.variant(name, own, where)
    parent_name = own.extends or name
    if parent_name not in shipped and (own.extends or not (own.runtime or own.base)):
        raise BadInput(
            f"{where}: no shipped variant is called '{parent_name}'.",
            f"{suggest(parent_name, {*shipped, *inputs.experiment.variants} - {name})} "
            "A new variant names its starting point with `extends`.",
        )
    parent = shipped.get(parent_name, VariantFile())
    runtime = _runtime(own, parent.runtime or parent_name, shipped)
    # The base and the need for warm-up come with the runtime, whatever the variant extends.
    relatives = [own, *(v for v in (parent, *shipped.values()) if v.runtime == runtime)]
    image = next((v for v in relatives if v.base), own)
    relatives += [parent] if runtime.startswith("base-") else []
    needs = (v.warm_requests for v in relatives if v.warm_requests is not None)
    extras = own.extras or parent.extras
    if extras and extras not in inputs.extras:
        raise BadInput(
            f"{where}.extras: there is no images/extras/{extras}.txt.", suggest(extras, inputs.extras)
        )
    if own.config:
        found = _on_config(name, own, parent, swept, inputs, _release(own, parent, runtime))
    else:
        found = adopting.Adopted(_settings(name, own, parent, swept, inputs))
    settings, policies = found.conf, adopting.adopt_policies(inputs.swift_conf or {})
    keystone = bool(parent.keystone if own.keystone is None else own.keystone)
    if keystone and (extras != "keystone" or "filter:authtoken" not in settings):
        raise BadInput(
            f"{where}.keystone needs Keystone's packages and its filter.",
            'Use extends = "keystone-auth", and leave its extras as they are.',
        )
    return Variant(
        name=name,
        runtime=runtime,
        base=image.base,
        python=image.python,
        swift=None if own.swift_source else own.swift or parent.swift,
        swift_source=own.swift_source,
        swift_ref=own.swift_ref,
        extras=extras,
        packages=parent.packages + own.packages,
        middleware_folder=own.middleware_folder,
        profiler=next((v.profiler for v in relatives if v.profiler), "py-spy"),
        warm_requests=next(needs, DEFAULT_WARM_REQUESTS),
        config=own.config,
        changes=found.changes + policies.changes,
        caveats=found.caveats + policies.caveats,
        settings=settings,
        environment=parent.environment | own.environment,
        keystone=keystone,
        aslr=parent.aslr if own.aslr is None else own.aslr,
        pinned=bool(parent.pinned if own.pinned is None else own.pinned),
        parameters=own.parameters,
    )
