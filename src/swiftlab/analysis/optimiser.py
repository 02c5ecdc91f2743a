"""Proposes the next candidates of `tune`, with Optuna's tree-structured Parzen estimator."""

import math
from collections.abc import Callable, Mapping, Sequence

from swiftlab.model.tuning import ON, Changes, Knob

# A candidate that failed, or would not fit, counts as this much of the user's speed.
USELESS = 0.1
MOST_DRAWS = 200


def changes_of(knobs: Sequence[Knob], values: Mapping[str, str]) -> Changes:
    """Without the options of filters that are off, so that equal proxies are equal candidates."""
    now = {knob.name: values.get(knob.name, knob.own) for knob in knobs}
    used = (knob for knob in knobs if not knob.needs or now[knob.needs] == ON)
    return tuple((knob.name, now[knob.name]) for knob in used if now[knob.name] != knob.own)


def propose(
    knobs: Sequence[Knob],
    gains: Mapping[Changes, float | None],
    fits: Callable[[Changes], bool],
    count: int,
    seed: int,
) -> list[Changes]:
    """Up to `count` new candidates that fit. The first ones are drawn at random, with every filter on."""
    # Imported late, as it would slow down every command that has no use for it.
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space: dict[str, optuna.distributions.BaseDistribution] = {
        knob.name: optuna.distributions.IntDistribution(0, len(knob.values) - 1) for knob in knobs
    }
    sampler = optuna.samplers.TPESampler(n_startup_trials=1, seed=seed % 2**32)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    dice = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed % 2**32))

    def tell(changes: Changes, gain: float | None) -> None:
        places = {knob.name: knob.values.index(dict(changes).get(knob.name, knob.own)) for knob in knobs}
        value = math.log(gain or USELESS)
        study.add_trial(optuna.trial.create_trial(params=places, distributions=space, value=value))

    for changes, gain in {(): 1.0, **gains}.items():
        tell(changes, gain)
    found: list[Changes] = []
    for draw in range(MOST_DRAWS):
        # The estimator may go on proposing what has been tried.
        is_random = not gains or draw > MOST_DRAWS // 2
        places = (dice if is_random else study).ask(space).params
        values = {knob.name: knob.values[places[knob.name]] for knob in knobs}
        values |= {knob.name: ON for knob in knobs if knob.kind == "filter" and not gains}
        changes = changes_of(knobs, values)
        if not fits(changes):
            tell(changes, None)
        elif changes and changes not in gains and changes not in found:
            found.append(changes)
        if len(found) == count:
            break
    return found
