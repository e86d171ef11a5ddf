"""The findings of `study validate` in words, from its tables."""

import math
from typing import Any

import pandas as pd

from ....outputs.markdown import escaped
from ....sim.report import unit_of
from ....support.tidy import levels, records
from ...framework.study import Case, Tables
from ...framework.wording import listing, points, points_of, study_report, table
from .arenas import BAYES, MOHAJER, PAC

TWIN, NO_GAIN, WRONG = "twin", "no gain", "wrong judge"


def report(tables: Tables, case: Case) -> str:
    results, twins, unit = tables["results"], tables["twins"], unit_of(tables["results"])
    twin, no_gain, wrong = records(tables["errors"], algorithm="all")
    found = levels(results, "algorithm")
    expected = case.algorithms if "all-pairs" in found else (MOHAJER, PAC, BAYES, *case.algorithms)
    absent = [spec for spec in expected if spec not in found]
    return study_report(
        "Does the simulator predict this judge?",
        f"**It predicts the rankers' real gains over the first stage with an error of {points(twin.rms, sign=False)} "
        f"points, where chance alone would cause about {points(twin.chance, sign=False)}.** The predictions are "
        "those of the judge's twin: a synthetic judge fitted to its answers on other queries. "
        f"{_against(no_gain, 'predicting no gain')} "
        f"{_against(wrong, 'the wrong judge, `{control}`'.format(**case.options))}",
        _ranker_table(results, tables["errors"], unit),
        "Gains are at each ranker's last budget. An error is a root mean square over its budgets.",
        [*[f"The recording does not replay {listing(absent)}."] * bool(absent), *map(_duel, records(tables["duels"]))],
        f"{twins['held_out'].sum():,} queries of {escaped(case.settings['world'])} in {len(twins)} folds, "
        f"n = {results['n'].iloc[0]:,}, k = {case.k:,}, seed {case.seed}. A point is 0.01 of NDCG@{case.k}. Brackets "
        f"hold 95% intervals over queries. Budgets are in {unit}"
        f"{', in which these runs were recorded' * (unit != case.unit)}.",
        tables,
    )


def _against(control: Any, name: str) -> str:
    standing = "beats" if control.low > 0 else "is not shown to beat" if control.high >= 0 else "does worse than"
    gap = points(control.excess, control.low, control.high)
    return f"The twin {standing} {name}, whose error is {points(control.rms, sign=False)}: a difference of {gap}."


def _ranker_table(results: pd.DataFrame, errors: pd.DataFrame, unit: str) -> str:
    rms, rows = {row.algorithm: points(row.rms, sign=False) for row in records(errors, prediction=TWIN)}, []
    for algorithm in levels(results, "algorithm"):
        real, twin = (records(results, algorithm=algorithm, source=source)[-1] for source in ("real", TWIN))
        name, cost = f"`{algorithm}`, {real.oracle}", f"{getattr(real, unit):,.0f}"
        gains = [points_of(real, "gain"), points(twin.gain), points_of(twin, "error")]
        rows.append([name, real.queries, cost, points(real.ndcg, sign=False), *gains, rms.get(algorithm, "")])
    header = ["Real NDCG", "Real gain", "Predicted gain", "Predicted less real", "Error"]
    return table(["Ranker and oracle", "Queries", unit.capitalize(), *header], rows)


def _duel(row: Any) -> str:
    mohajer = "run to the end" if math.isinf(row.mohajer_budget) else f"at {row.mohajer_budget:,.0f}"
    return (
        f"With the real judge, `bayes` at {row.bayes_budget:,} calls less Mohajer's ranker {mohajer} is "
        f"{points(row.difference, row.low, row.high)} points, paired over {row.queries:,} queries."
    )
