"""PAC's pool multiplier m: where its loss comes from, which m is best, and whether the paper's 3 will do."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ....sim.curve import Curve
from ....sim.report import COSTS, MODES
from ....sim.setting import Setting
from ....sim.stats import ALPHA, estimate, holm
from ....support.errors import InputError
from ....support.limits import MAX_BUDGET
from ....support.specs import Option, join_spec
from ...framework.conditions import NOISES, QUALITIES, first_stages, longest_list, noisier
from ...framework.crossings import may_be_best, shortfall
from ...framework.rows import fewer, interval, with_ends
from ...framework.study import Case, Several, Study, Tables
from .report import DEFENSIBLE, NO_HELP, NOT_DEFENSIBLE, PAPER_M, UNDECIDED, UNPROVEN, report

_EVERY_M_UP_TO = 20
_BUDGET_STEPS = (1, 2, 3, 4, 6, 8, 10, 16)  # in what one more m costs; the paper's k = 10 gives 50 to 800
_AWAY_SHARE = 8


def measure(case: Case) -> Tables:
    options, n = case.options, int(min(case.n, longest_list(case)))
    if n <= case.k:
        raise InputError(f"pac-m needs more candidates than k: with {n:,} of them and k = {case.k:,}, m has no effect")
    ms, paper_anchors = multipliers(n, case.k), max(3, case.k // 2)
    anchors = dict.fromkeys([paper_anchors, *(count or paper_anchors for count in options["anchors"])])
    designs = list(product(anchors, dict.fromkeys(["spread", *options["placements"]])))
    given = [budget for budget in options["budgets"] if budget]
    budgets = [*(given or [case.budget_for(case.k * paper_anchors * step) for step in _BUDGET_STEPS]), None]
    judges, worlds = noisier(case.judge, options["noises"]), first_stages(case.world, options["qualities"])

    settings: list[Setting] = []
    conditions = list(product(worlds, judges))
    modes: list[tuple[bool, str]] = list(product(MODES, options["oracles"]))
    for quality, noise in conditions:
        trials = case.trials if quality == noise == 1 else fewer(case.trials, _AWAY_SHARE)
        there = {"world": worlds[quality], "trials": trials}
        pools = (f"heap:depth={min(m * case.k, n)}" for m in ms)
        settings += [case.setting(pool, "one-way", judge="perfect", budgets=None, **there) for pool in pools]
        there |= {"judge": judges[noise], "budgets": budgets, "scores_sorted": True}
        for (published, oracle), (count, placement), m in product(modes, designs, ms):
            spec = join_spec("pac", {"m": m, "anchors": count, "placement": placement})
            settings.append(case.setting(spec, oracle, as_published=published, **there))

    tolerance = options["tolerance"] / 100
    curves, results, best, tuned = case.run(settings), [], [], []
    for quality, noise in conditions:
        ceilings = np.stack([next(curves).by_group() for _ in ms], axis=1)
        for published, oracle in modes:
            labels = {"mode": MODES[published], "oracle": oracle, "noise": noise, "quality": quality}
            family = [[next(curves) for _ in ms] for _ in designs]
            for (count, placement), own in zip(designs, family, strict=True):
                design = labels | {"anchors": count, "placement": placement, "trials": own[0].setting.trials}
                results.append(pd.DataFrame(design | _losses(own, ceilings, ms)))
                best += [design | row for row in _best_m(own, ms, tolerance)]
            tuned += [labels | row for row in _best_design([curve for own in family for curve in own], ms, tolerance)]
    return {
        "results": pd.concat(results, ignore_index=True),
        "best": _with_holm(pd.DataFrame(best), ["anchors", "placement"]),
        "tuned": _with_holm(pd.DataFrame(tuned), []),
    }


def multipliers(n: int, k: int) -> list[int]:
    """From 1 to the m whose pool is everything; past 20, in steps of about a third. The paper's is always there."""
    last = math.ceil(n / k)
    steps = np.geomspace(_EVERY_M_UP_TO, last, 1 + math.ceil(math.log(max(last / _EVERY_M_UP_TO, 1), 4 / 3)))
    return sorted(
        {*range(1, min(last, _EVERY_M_UP_TO) + 1), *np.minimum(steps.round(), last).astype(int).tolist(), PAPER_M}
    )


def _stacked(curves: Sequence[Curve], metric: str) -> np.ndarray:
    """Indexed [group, curve, budget]."""
    return np.stack([curve.by_group(metric) for curve in curves], axis=1)


def _losses(curves: Sequence[Curve], ceilings: np.ndarray, ms: list[int]) -> dict[str, Any]:
    """A row for each m and budget. The three losses add up to the distance from a perfect rerank of all n."""
    ndcg, if_sorted = _stacked(curves, "ndcg"), _stacked(curves, "ndcg_if_sorted")
    parts = {
        "ndcg": ndcg,
        "gain": _stacked(curves, "gain"),
        "over_paper_m": ndcg - ndcg[:, [ms.index(PAPER_M)]],
        "pool_loss": np.broadcast_to(ceilings[:, -1:] - ceilings, ndcg.shape),
        "selection_loss": ceilings - if_sorted,
        "ordering_loss": if_sorted - ndcg,
    }
    budgets, weights = curves[0].setting.budgets, curves[0].weights
    columns: dict[str, Any] = {"m": np.repeat(ms, len(budgets)), "budget": np.tile(budgets, len(ms))}
    for name, values in parts.items():
        columns |= interval(name, estimate(values.reshape(len(values), -1), weights))
    return columns | {cost: np.average(_stacked(curves, cost), axis=0, weights=weights).ravel() for cost in COSTS}


def _best_m(curves: Sequence[Curve], ms: list[int], tolerance: float) -> list[dict[str, Any]]:
    gains, rows = _stacked(curves, "gain"), []
    for at, budget in enumerate(curves[0].setting.budgets):
        best, behind = _against_paper(gains[:, :, at], ms, curves[0].weights, tolerance)
        if best is None:
            best_m = with_ends("m", np.nan, np.nan, np.nan)
            verdict = NO_HELP if behind["gain"] <= 0 or behind["gain_high"] < tolerance else UNPROVEN
        else:
            plausible = np.array(ms)[may_be_best(gains[:, :, at], curves[0].weights)]
            best_m = with_ends("m", ms[best], plausible.min(), plausible.max())
            low, high = behind["shortfall_low"], behind["shortfall_high"]
            verdict = DEFENSIBLE if high < tolerance else NOT_DEFENSIBLE if low > tolerance else UNDECIDED
        rows.append({"budget": budget} | best_m | behind | {"verdict": verdict})
    return rows


def _best_design(curves: Sequence[Curve], ms: list[int], tolerance: float) -> list[dict[str, Any]]:
    """The best m, anchors and placement together, against the paper's, whose design comes first."""
    gains, rows = _stacked(curves, "gain"), []
    for at, budget in enumerate(curves[0].setting.budgets):
        best, behind = _against_paper(gains[:, :, at], ms, curves[0].weights, tolerance)
        options = curves[best or 0].setting.algorithm.options
        rows.append({"budget": budget, **(dict.fromkeys(options, np.nan) if best is None else options), **behind})
    return rows


def _against_paper(
    gains: np.ndarray, ms: list[int], weights: np.ndarray, tolerance: float
) -> tuple[int | None, dict[str, float]]:
    """There is no best unless one clearly beats the first stage: else the winner would be whichever does least."""
    found, paper = estimate(gains, weights), ms.index(PAPER_M)
    means, half = found.mean.round(12), found.half_width(1 - ALPHA / gains.shape[1])
    row = with_ends("gain", means.max(), (means - half).max(), (means + half).max()) | {"paper_gain": means[paper]}
    names = ("shortfall", "shortfall_low", "shortfall_high", "p_value")
    if row["gain_low"] <= 0 or row["gain_high"] < tolerance:
        return None, row | dict.fromkeys(names, np.nan)
    return int(means.argmax()), row | dict(zip(names, shortfall(gains, paper, weights), strict=True))


def _with_holm(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A family is one column of budgets, as the report prints it."""
    families = table.groupby(["mode", "oracle", "noise", "quality", *keys])["p_value"]
    return table.assign(p_holm=families.transform(holm))


STUDY = Study(
    measure,
    report,
    trials=20_000,
    options={
        "tolerance": Option(1.0, 0.01, 100),
        "budgets": Several((0,), 0, MAX_BUDGET),
        "anchors": Several((0, 2, 10), 0, 1_000),
        "placements": Several(("spread", "pool"), choices=("spread", "pool")),
        "noises": NOISES,
        "qualities": QUALITIES,
        "oracles": Several(("randomized", "bidirectional"), choices=("randomized", "bidirectional", "one-way")),
    },
)
