"""Which algorithm wins at which budget and noise."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ....algorithms.registry import PAPER_ALGORITHMS
from ....sim.curve import Curve
from ....sim.differences import behind_p_values
from ....sim.report import MODES
from ....sim.stats import estimate
from ...framework.conditions import noisier
from ...framework.contenders import newer_rankers
from ...framework.rows import fewer, interval, with_holm
from ...framework.study import Case

EVERY_RANKER = "every ranker"

_BUDGETS_IN_N = (0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10)
_DEAR_SHARE = 4


def phase_table(case: Case) -> pd.DataFrame:
    """The winner and its lead over the next algorithm, each under its best oracle. Holm's family is one field."""
    budgets = sorted({case.budget_for(max(round(share * case.n), 1)) for share in _BUDGETS_IN_N})
    judges, oracles = noisier(case.judge, case.options["phase_noises"]), case.options["oracles"]
    paper = [("first-stage", oracles[0]), *product(PAPER_ALGORITHMS, oracles)]
    others = [*product(case.algorithms, [*oracles, "auto"]), *product(newer_rankers(case.n, case.k), ["auto"])]
    smaller = replace(case, trials=fewer(case.trials, _DEAR_SHARE))
    fields = [(name, case, paper, published) for published, name in MODES.items()]
    tables = []
    for field, there, entrants, published in [*fields, (EVERY_RANKER, smaller, paper + others, False)]:
        shared = {"budgets": budgets, "as_published": published}
        settings = [there.setting(*entrant, judge=judge, **shared) for judge in judges.values() for entrant in entrants]
        curves = there.run(settings)
        rows = [
            {"field": field, "noise": noise, "trials": settings[0].trials, **row}
            for noise in judges
            for row in winners([next(curves) for _ in entrants])
        ]
        tables.append(with_holm(pd.DataFrame(rows)))
    return pd.concat(tables, ignore_index=True)


def winners(curves: Sequence[Curve]) -> list[dict[str, Any]]:
    """Of algorithms that score the same on every trial, the earliest stands for all."""
    gains = np.array([curve.by_group("gain") for curve in curves])
    specs, weights, rows = [curve.setting.algorithm.spec for curve in curves], curves[0].weights, []
    for at, budget in enumerate(curves[0].setting.budgets):
        own = gains[:, :, at]
        best, *rest = np.argsort(-np.average(own, axis=1, weights=weights).round(12), kind="stable")
        twins = {spec for spec, values in zip(specs, own, strict=True) if np.array_equal(values, own[best])}
        second = next((index for index in rest if specs[index] not in twins), rest[0])
        gain, lead = estimate(own[best], weights), estimate(own[best] - own[second], weights)
        rivals = [index for index in rest if specs[index] not in twins] or [second]
        behind = behind_p_values(estimate((own[best] - own[[best, *rivals]]).T, weights))[1:]
        rows.append(
            {"budget": budget, "winner": specs[best], "oracle": curves[best].setting.oracle, "gain": gain.mean}
            | {"runner_up": specs[second]}
            | interval("lead", lead)
            | {"p_value": behind.max()}  # against every rival, since any might have come out highest
        )
    return rows
