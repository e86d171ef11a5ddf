"""Fitting the synthetic judge to a real judge's answers."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...corpora.judgements import answered_pairs
from ...oracles.judges.presets import SyntheticJudge
from ...oracles.llm.replay import Source, load_prompts
from ...support.errors import InputError
from ...support.specs import known
from .design import Design, are_margins, make_design, other_prompts
from .estimate import MAX_WEAK_BIAS, NAMES, Estimate, estimate
from .fit import ASSUMED_SHARES, FURTHER, LOGISTIC_VARIANCE, PARAMETERS, VARIANCE_WEIGHTS, Fit, Uncertainty
from .further import measure
from .identify import identify

MIN_JUDGEMENTS = 20
_MOST_INFINITE = 0.05  # of the margins; with more, their sizes would bend the fit
_SCALED = {*NAMES, "single_bias", "single_query_bias"} - {
    "weak_bias",
    "saturation",
}  # those in the unit of a margin


def calibrate(judgements: Source, world: Any = None, fixed: Mapping[str, float] | None = None) -> Fit:
    """Fit a synthetic judge to a real one's answers, so that it can be simulated. docs/calibration.md has the method.

    Args:
        judgements: The real judge's answers: a judgements file or DataFrame, such as `record` gives, or a store.
        world: `load_world(run, qrels)` for the same queries. Without relevance labels, a fit cannot tell how well
            the judge sees relevance.
        fixed: Parameters to hold at known values, such as `{"temperature": 0}` for a greedy judge.
    """
    return fit_design(read_design(judgements, world), fixed)


def read_design(judgements: Source, world: Any = None) -> Design:
    if world is not None and not (hasattr(world, "run") and hasattr(world, "qrels")):
        raise InputError("calibrate needs the world of a real collection: give world=load_world(run, qrels)")
    prompts = load_prompts(judgements)
    table = answered_pairs(prompts)
    ids, margins = table[["query_id", "first", "second"]], _finite(table["margin"].to_numpy(float))
    has_margins = table.attrs.get("has_margins", True) and are_margins(margins)
    table = ids.assign(margin=margins if has_margins else np.sign(margins))
    if not has_margins and (ties := np.count_nonzero(margins == 0)):
        warnings.warn(f"{ties:,} of {len(table):,} verdicts are ties, which the fit leaves out", stacklevel=3)
        table = table.loc[margins != 0]
    _check_enough(table["margin"])
    run, qrels = (None, None) if world is None else (world.run, world.qrels)
    return make_design(table, has_margins, run, qrels, other_prompts(prompts))


def _finite(margins: np.ndarray) -> np.ndarray:
    infinite = np.isinf(margins)
    largest = np.abs(margins[~infinite]).max(initial=0)
    if not infinite.any() or (largest and infinite.mean() <= _MOST_INFINITE):
        return margins.clip(-largest, largest)
    message = f"{infinite.sum():,} of {len(margins):,} margins are infinite, so only the verdicts are fitted"
    warnings.warn(message, stacklevel=4)
    return np.sign(margins)


def fit_design(design: Design, fixed: Mapping[str, float] | None = None, profile: bool = True) -> Fit:
    """Without `profile` the fit is several times faster, and a small file's intervals are rough."""
    fixed = _checked(fixed or {}, design)
    _check_enough(design.calls["margin"])
    found = identify(design, {name: value for name, value in fixed.items() if name in PARAMETERS})
    result = estimate(design, found.held, "order" in found.open_splits and "cycles" not in found.held, profile)
    if np.abs(result.intervals.get("weak_bias", 0)).max() > 0.99 * MAX_WEAK_BIAS:
        found.report(["weak_bias"], "the likelihood sets it no limit", "record more candidates and queries")
    trusted = not any("trust" in gap.parameters for gap in found.unidentified)
    if not result.converged:
        warnings.warn("the fit did not converge: compare it with the real judge before you rely on it", stacklevel=3)
    sees_relevance = not any({"signal", "misread"} & set(gap.parameters) for gap in found.unidentified)
    whole = measure(design, result, found.held | fixed, sees_relevance)
    gauged = not design.has_margins and not any(fixed[name] for name in fixed if name in _SCALED)
    measured, factor = _with_unit_spread(whole.rows) if gauged else (whole.rows, 1.0)
    hottest = _max_temperature(design, result)
    uncertainty = Uncertainty(measured, whole.correlation(), found.open_splits, hottest and hottest * factor)
    ranks, others = design.candidates["rank"], design.others.drop_duplicates("prompt")["size"]
    intervals = {**uncertainty.intervals(), "trust": result.intervals.get("trust") if trusted else None}
    return Fit(
        parameters=uncertainty.split(uncertainty.values(), ASSUMED_SHARES),
        intervals=intervals | dict.fromkeys([*found.unbounded, *whole.assumed]),
        trust=result.values.get("trust") if trusted else None,
        unidentified=found.unidentified,
        data={
            "has_margins": design.has_margins,
            "judgements": len(design.calls),
            "queries": design.queries,
            "candidates": len(design.candidates),
            "unranked_candidates": int(np.count_nonzero(ranks.isna())),
            "deepest_rank": int(np.nan_to_num(ranks).max()),
            "single_prompts": int(np.count_nonzero(others == 1)),
            "sets": int(np.count_nonzero(others > 1)),
            "reversed_pairs": design.reversed_pairs,
            "repeated_prompts": design.repeated_prompts,
            "changed_prompts": design.changed_prompts,
            "log_likelihood": result.log_likelihood,
        },
        uncertainty=uncertainty,
        strengths=design.candidates[["query_id", "doc_id"]].assign(strength=result.strengths * factor),
    )


def _check_enough(margins: Any) -> None:
    if len(margins) < MIN_JUDGEMENTS:
        raise InputError(f"a fit needs at least {MIN_JUDGEMENTS} judgements of pairs, and there are {len(margins)}")
    if margins.nunique() == 1:
        raise InputError("every judgement is the same: first and second must be the order shown, not winner and loser")


def _checked(fixed: Mapping[str, float], design: Design) -> dict[str, float]:
    judge = SyntheticJudge().replace(
        **{known("parameter", name, (*PARAMETERS, *FURTHER)): fixed[name] for name in fixed}
    )
    if "temperature" in fixed and judge.temperature == 0 and design.changed_prompts:
        raise InputError(f"temperature cannot be 0: {design.changed_prompts:,} repeated prompts changed their answer")
    return {name: judge.parameters[name] for name in fixed}


def _with_unit_spread(measured: Mapping[str, list[float]]) -> tuple[dict[str, list[float]], float]:
    """In the unit of a fit to verdicts, which fitting the shape has moved; and the factor that restores it."""
    weights = VARIANCE_WEIGHTS | {"temperature": LOGISTIC_VARIANCE}
    factor = sum(weight * measured[name][1] ** 2 for name, weight in weights.items()) ** -0.5
    return {name: [end * factor if name in _SCALED else end for end in row] for name, row in measured.items()}, factor


def _max_temperature(design: Design, result: Estimate) -> float | None:
    """The temperature at which all repeated verdicts would agree one time in forty.

    Two calls disagree about 0.8 * temperature / spread of the time, while that is small, and never over half of it.
    """
    disagreement = 1 - 0.025 ** (1 / design.repeated_prompts) if design.repeated_prompts else 1
    if design.has_margins or design.changed_prompts or disagreement >= 0.5:
        return None
    first, second = (result.strengths[design.prompts[side]] for side in ("first", "second"))
    rest = [result.values[name] for name in ("bias", "query_bias", "item_bias", "item_bias", "cycles", "order_noise")]
    variance = max(np.mean((first - second) ** 2), 2 * result.values["misread"] ** 2) + np.sum(np.square(rest))
    return float(disagreement / (1 - 2 * disagreement) * np.sqrt(variance) / 0.8)
