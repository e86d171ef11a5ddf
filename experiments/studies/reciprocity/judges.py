"""The judges that the study tries, each beside the same judge without position bias."""

from dataclasses import dataclass, replace

from ....oracles.judges.presets import SyntheticJudge
from ....support.errors import InputError
from ...framework.study import Case

YOURS, INDEPENDENT = "yours", "independent calls"

_BY_POSITION = ("bias", "query_bias", "item_bias", "weak_bias", "order_noise", "drift")
_NOISE = ("misread", "cycles", "temperature")


@dataclass(frozen=True)
class Subject:
    judge: SyntheticJudge
    unbiased: SyntheticJudge


def unbiased(judge: SyntheticJudge) -> SyntheticJudge:
    return replace(judge, cache=0.0, **dict.fromkeys(_BY_POSITION, 0.0))


def own_judge(case: Case) -> SyntheticJudge:
    if not isinstance(case.judge, SyntheticJudge):
        raise InputError(
            "reciprocity varies the judge's bias, so it needs a preset that has one, or a fit by calibrate. "
            "A recording or a file of scores has no such model: describe a recording with --judgements"
        )
    return case.judge


def unit(judge: SyntheticJudge) -> float:
    """The margin that one grade of relevance makes. The study's amounts of bias and noise are in these."""
    return abs(judge.signal) or 1.0


def subjects(case: Case) -> dict[str, Subject]:
    """The user's judge, and one for each way in which bias can work."""
    fresh = SyntheticJudge(lexical=0.5, temperature=0.5)
    frozen = replace(fresh, temperature=0.0)
    return {
        YOURS: Subject(own_judge(case), unbiased(own_judge(case))),
        "no bias": Subject(fresh, fresh),
        "constant bias": Subject(replace(fresh, bias=1.0), fresh),
        "constant bias, frozen": Subject(replace(frozen, bias=1.0), frozen),
        "always first": Subject(SyntheticJudge(signal=0.0, bias=1.0), frozen),
        "bias by item": Subject(replace(fresh, item_bias=0.7), fresh),
        # Each candidate gets one boost when shown first, (u + e) / 2, and an independent one when second, (e - u) / 2.
        "bias by item and slot": Subject(replace(fresh, item_bias=0.5, misread=0.5), fresh),
    }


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
