"""How often calibrate's 95% intervals hold the truth on small files.

python -m benchmarks.calibration_coverage [FITS]
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

import duelrank
from duelrank.oracles.judges.presets import SHAPE
from tests.samples import SHAPED, Labels, in_verdict_units, synthetic_sample

JUDGE = {
    **{"signal": 1.0, "lexical": 0.37, "misread": 1.22, "bias": 0.55, "query_bias": 0.25, "item_bias": 0.2},
    **{"weak_bias": 0.05, "cycles": 0.4, "order_noise": 0.3},
}
CASES: dict[str, tuple[dict[str, float], dict[str, Any]]] = {
    "margins, 8 queries x 30 prompts": (JUDGE, {"queries": 8, "prompts": 30}),
    "margins, fresh and saturating, 10 x 25 x 2": (
        JUDGE | {"temperature": 0.3, "saturation": 0.25},
        {"queries": 10, "prompts": 25, "repeats": 2},
    ),
    "verdicts, 20 x 40": (JUDGE, {"queries": 20, "prompts": 40, "has_margins": False}),
    "verdicts, fresh, 15 x 25 x 2": (
        JUDGE | {"temperature": 0.3},
        {"queries": 15, "prompts": 25, "repeats": 2, "has_margins": False},
    ),
    "verdicts, little noise, 10 x 132": (
        JUDGE | {"cycles": 0.11, "order_noise": 0.15},
        {"queries": 10, "has_margins": False},
    ),
    "verdicts, chosen by mohajer, 20 queries": (JUDGE, {"queries": 20, "has_margins": False, "adaptive": True}),
    "margins, with shape, 30 x 100 among 30": (JUDGE | SHAPED, {"queries": 30, "n": 30, "prompts": 100}),
}


def _asked_by_mohajer(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    rows = []
    for number, (_, answers) in enumerate(table.groupby("query_id")):
        row_of = {(int(a), int(b)): row for row, a, b in answers[["first", "second"]].itertuples()}

        def judge(first: int, second: int, row_of: dict = row_of) -> float:
            rows.append(row_of[first, second])
            return table.at[rows[-1], "margin"]

        duelrank.rank(judge, 12, 6, None, "mohajer", "bidirectional", 100 * seed + number, frozen=True)
    return table.loc[rows]


def _sample(judge: dict[str, float], seed: int, adaptive: bool = False, **shape: Any) -> tuple[pd.DataFrame, Labels]:
    table, labels = synthetic_sample(judge, seed=seed, **shape)
    return (_asked_by_mohajer(table, seed) if adaptive else table), labels


def coverage(case: str, fits: int) -> pd.Series:
    """Frozen judges are declared so: intervals that spanned the unidentified temperature would cover too easily."""
    judge, shape = CASES[case]
    truth = {"saturation": 0.0} | judge if shape.get("has_margins", True) else in_verdict_units(judge)
    hits, fixed = [], {name: 0 for name in ("temperature", *SHAPE) if name not in judge}
    for seed in range(fits):
        fit = duelrank.calibrate(*_sample(judge, seed, **shape), fixed)
        hits.append({name: fit.intervals[name][0] <= value <= fit.intervals[name][1] for name, value in truth.items()})
    rates = pd.DataFrame(hits).mean()
    return pd.concat([pd.Series({"all": np.mean(rates)}), rates])


if __name__ == "__main__":
    for name in CASES:
        print(name, coverage(name, int(sys.argv[1]) if sys.argv[1:] else 100).round(3).to_dict(), flush=True)
