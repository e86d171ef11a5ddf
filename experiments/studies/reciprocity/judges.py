"""The judges that the study tries, each beside the same judge without position bias."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....oracles.judges.dense import DenseJudge
from ....oracles.judges.presets import SyntheticJudge
from ....oracles.judges.scored import ScoredJudge
from ....support.errors import InputError
from ...framework.study import Case

YOURS, ALWAYS_FIRST, INDEPENDENT = "yours", "always first", "independent calls"

_BY_POSITION = ("bias", "query_bias", "item_bias", "weak_bias", "order_noise", "drift")
_NOISE = ("misread", "cycles", "temperature")


@dataclass(frozen=True)
class Subject:
    judge: Any  # as `own_judge` gives them
    unbiased: Any


def unbiased(judge: Any) -> Any:
    """Of a recording, each margin less the mean of its pair's two: that mean is all that the order shown adds."""
    if isinstance(judge, DenseJudge):
        halves = np.nan_to_num(judge.margins) / 2
        return replace(judge, margins=halves - halves.swapaxes(1, 2))
    if isinstance(judge, ScoredJudge):
        return replace(judge, terms=unbiased(judge.terms))
    return replace(judge, cache=0.0, **dict.fromkeys(_BY_POSITION, 0.0))


def own_judge(case: Case) -> Any:
    """The user's judge as trials meet it: a synthetic one, or real answers placed on the world's lists."""
    judge = case.setting("heap").judge
    if not isinstance(judge, SyntheticJudge | ScoredJudge | DenseJudge):
        raise InputError(
            "reciprocity sets the judge against itself without position bias, so it needs a preset that has a bias, "
            "a fit by calibrate, a recording or a file of scores"
        )
    return judge


def unit(judge: SyntheticJudge) -> float:
    """The margin that one grade of relevance makes. The study's amounts of bias and noise are in these."""
    return abs(judge.signal) or 1.0


def subjects(case: Case) -> dict[str, Subject]:
    """The user's judge, and one for each way in which bias can work. Real answers need none but the starkest."""
    fresh = SyntheticJudge(lexical=0.5, temperature=0.5)
    frozen = replace(fresh, temperature=0.0)
    own = own_judge(case)
    kinds = {
        "no bias": Subject(fresh, fresh),
        "constant bias": Subject(replace(fresh, bias=1.0), fresh),
        "constant bias, frozen": Subject(replace(frozen, bias=1.0), frozen),
        ALWAYS_FIRST: Subject(SyntheticJudge(signal=0.0, bias=1.0), frozen),
        "bias by item": Subject(replace(fresh, item_bias=0.7), fresh),
        # Each candidate gets one boost when shown first, (u + e) / 2, and an independent one when second, (e - u) / 2.
        "bias by item and slot": Subject(replace(fresh, item_bias=0.5, misread=0.5), fresh),
    }
    others = kinds if isinstance(own, SyntheticJudge) else {ALWAYS_FIRST: kinds[ALWAYS_FIRST]}
    return {YOURS: Subject(own, unbiased(own)), **others}


def served(case: Case) -> dict[str, Subject]:
    """The user's judge, made fresh if it is frozen, with and without a cache and a drifting hidden state."""
    judge, cache, drift = own_judge(case), case.options["cache"], case.options["drift"] * unit(own_judge(case))
    fresh = replace(judge, temperature=judge.temperature or unit(judge) / 2, cache=0.0, drift=0.0)
    changes = {
        INDEPENDENT: {},
        "cache": {"cache": cache},
        "drift": {"drift": drift},
        "cache and drift": {"cache": cache, "drift": drift},
    }
    return {name: Subject(replace(fresh, **change), unbiased(fresh)) for name, change in changes.items()}


def varied(judge: SyntheticJudge, bias: float, noise: float) -> SyntheticJudge:
    """With its constant bias set, and the errors that owe nothing to position multiplied by `noise`."""
    errors = {name: getattr(judge, name) for name in _NOISE if getattr(judge, name)} or {"temperature": unit(judge) / 2}
    return replace(judge, bias=bias * unit(judge), **{name: noise * size for name, size in errors.items()})
