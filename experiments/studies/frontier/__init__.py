"""Quality against tokens and against rounds for every family of rankers: why ask about pairs at all?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from ....sim.curve import Curve
from ....sim.differences import paired_estimate
from ....sim.report import COSTS
from ....sim.stats import ROUNDING, difference_p_value, estimate
from ....support.errors import InputError
from ....support.limits import MAX_BUDGET
from ....support.specs import Option
from ...framework.rows import check_sizes, interval, with_holm
from ...framework.study import Case, Several, Study, Tables
from .choosing import held_out
from .families import BASELINE, FIRST_STAGE, PAIRS, SETS, SEVERAL, families, is_answered
from .report import report

_STEPS = (10, 13, 16, 20, 25, 30, 40, 50, 60, 80)  # to a power of ten
_SHOWN, _LEAST, _MOST = (30, 60, 130, 400), 2, 1_000  # tokens for each candidate
_ROUNDS = (1, 2, 3, 5, 8, 13, 20, 30, 50, 100, 200, 500)


@dataclass(frozen=True)
class _Tried:
    """One setting, stopped at each limit."""

    rows: pd.DataFrame
    ndcg: np.ndarray  # [group, limit]
    criterion: np.ndarray  # the same without the spread over a range of judges, which would make the choice noisy
    weights: np.ndarray


def measure(case: Case) -> Tables:
    check_sizes(case)
    limits, entered = limits_of(case), [family for family in families(case) if is_answered(case, family)]
    budgets = [0, *limits.loc[limits["cost"] == "tokens", "limit"]]
    plans = [("first-stage", "auto"), *(plan for it in entered for plan in product(it.specs, it.oracles))]
    plans = list(dict.fromkeys(plans))
    curves = case.run([case.setting(*plan, budgets=budgets) for plan in plans])
    tried = {plan: _at_limits(curve, limits) for curve, plan in zip(curves, plans, strict=True)}

    members = {it.name: [tried[plan] for plan in product(it.specs, it.oracles)] for it in entered}
    members[FIRST_STAGE] = [stage := tried[plans[0]]]
    baseline = BASELINE if BASELINE in members else FIRST_STAGE
    against = _held_out(members[baseline], case.seed)

    def rows(settings: Sequence[_Tried], **labels: str) -> pd.DataFrame:
        found = _chosen(settings, stage.ndcg, against, case.seed)
        return pd.concat([pd.DataFrame(labels | {"baseline": baseline}, limits.index), found], axis=1)

    results = [rows([stage], family=FIRST_STAGE, kind=FIRST_STAGE)]
    results += [rows(members[it.name], family=it.name, kind=it.kind) for it in entered]
    pools = {
        kind: [one for it in entered if it.kind == kind for one in members[it.name]] for kind in (PAIRS, SETS, SEVERAL)
    }
    every = [one.rows.assign(family=name) for name, own in members.items() for one in own]
    return {
        "results": _tested(results, baseline),
        "kinds": _tested([rows(pool, kind=kind) for kind, pool in pools.items() if pool], baseline),
        "settings": pd.concat(every, ignore_index=True).drop(columns="shown"),
    }


def limits_of(case: Case) -> pd.DataFrame:
    """Every limit on tokens and on rounds, and whether the report's table shows it."""
    given = [budget for budget in case.options["budgets"] if budget]
    most = case.options["most_tokens"] or max([min(_MOST * case.n, MAX_BUDGET), *given])
    if max(given, default=0) > most:
        raise InputError(f"a budget of {max(given):,} is past most_tokens, which is {most:,}")
    steps = np.outer(10 ** np.arange(9), _STEPS).ravel()
    shown = given or [min(int(steps[np.abs(steps - share * case.n).argmin()]), most) for share in _SHOWN]
    tokens = {*steps[(steps >= _LEAST * case.n) & (steps < most)].tolist(), *shown, most}
    ladders = {"tokens": (tokens, shown), "rounds": ({*_ROUNDS, *case.options["rounds"]}, case.options["rounds"])}
    rows = [(cost, limit, limit in own) for cost, (ladder, own) in ladders.items() for limit in sorted(ladder)]
    return pd.DataFrame(rows, columns=["cost", "limit", "shown"])


def _at_limits(curve: Curve, limits: pd.DataFrame) -> _Tried:
    """Within a limit on rounds, a setting gets the largest budget at which its mean number of rounds is within it."""
    spent = {"tokens": np.array(curve.setting.budgets), "rounds": curve.mean("rounds")}
    at = [np.flatnonzero(spent[cost] <= limit + ROUNDING)[-1] for cost, limit in limits[["cost", "limit"]].to_numpy()]
    labels = {"algorithm": curve.setting.algorithm.spec, "oracle": curve.setting.oracle}
    means = {metric: curve.mean(metric)[at] for metric in ("ndcg", *COSTS)}
    ndcg, criterion = (each.by_group()[:, at] for each in (curve, getattr(curve, "pooled", curve)))
    return _Tried(limits.assign(**labels, **means), ndcg, criterion, curve.weights)


def _held_out(settings: Sequence[_Tried], seed: int) -> np.ndarray:
    values, criteria = (np.stack([getattr(it, name) for it in settings], axis=1) for name in ("ndcg", "criterion"))
    return held_out(values, criteria, settings[0].weights, seed)


def _chosen(settings: Sequence[_Tried], first_stage: np.ndarray, baseline: np.ndarray, seed: int) -> pd.DataFrame:
    """Held-out scores, beside the setting that is best on all groups, its costs and its flattering `ndcg_tuned`."""
    weights, every = settings[0].weights, pd.concat([it.rows for it in settings])
    best = every.sort_values("ndcg", ascending=False, kind="stable", key=lambda ndcg: ndcg.round(9))
    best = best.loc[~best.index.duplicated()].sort_index().rename(columns={"ndcg": "ndcg_tuned"})
    scores = _held_out(settings, seed)
    gain, lead = (paired_estimate(scores - other, weights) for other in (first_stage, baseline))
    columns = interval("ndcg", estimate(scores, weights)) | interval("gain", gain) | interval("difference", lead)
    return best.assign(**columns, p_value=difference_p_value(lead))


def _tested(parts: list[pd.DataFrame], baseline: str) -> pd.DataFrame:
    """Only the limits that are shown are tested, and they are one family for Holm's correction."""
    table = pd.concat(parts, ignore_index=True)
    return with_holm(table.assign(p_value=table["p_value"].where(table["shown"] & (table.get("family") != baseline))))


STUDY = Study(
    measure,
    report,
    trials=1_000,
    options={
        "budgets": Several((0,), 0, MAX_BUDGET),
        "rounds": Several((8,), 1, MAX_BUDGET),
        "most_tokens": Option(0, 0, MAX_BUDGET),
    },
    takes=("algorithms",),
    unit="tokens",
)
