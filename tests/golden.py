"""What every algorithm gave for fixed seeds. After a change that is meant to move them: python tests/golden.py"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from watching import watched

import duelrank

FOLDER = Path(__file__).parent / "golden"
ORACLES = ("bidirectional", "randomized", "one-way", "margin")
PUBLISHED = ("bubble", "heap", "quick", "mohajer", "mohajer:repeats=2", "mohajer-bubble", "pac", "all-pairs")
OTHERS = ("first-stage", "tournament", "anchor", "swiss", "trueskill", "random-pairs", "bayes", "bayes:batch=4")
ANY_SIZE = ("pointwise", "setwise", "cascade", "listwise", "realm", "mixed")
CASES = [*itertools.product(PUBLISHED, (False, True)), *itertools.product(OTHERS + ANY_SIZE, (False,))]
# A frozen judge that is inlined, one that draws anew, and one with verdicts only.
JUDGES = ("like-flan-t5-large", "position-biased:drift=0.3,cache=0.2", "uniform:frozen=true")


def simulated(algorithm, as_published):
    options = {"n": 37, "k": 6, "budgets": [21, 80, None], "trials": 25, "seed": 7, "threads": 1, "progress": False}
    tables = [
        duelrank.simulate([algorithm], ORACLES, judge, as_published=as_published, **options).assign(judge=judge)
        for judge in (JUDGES[:2] if algorithm in ANY_SIZE else JUDGES)
    ]
    table = pd.concat(tables, ignore_index=True).assign(as_published=as_published)
    return table[["algorithm", "as_published", "oracle", "judge", "budget", "ndcg", "recall", "calls", "rounds"]]


def ranked(algorithm, as_published):
    """On matrices with cycles, flips and ties. The longest list outgrows every buffer."""
    rows = []
    for (n, k, budget), oracle in itertools.product(
        [(5, 8, None), (23, 5, 31), (60, 10, 171), (300, 7, 1500)], ORACLES
    ):
        noise = np.random.RandomState(n)  # its stream is the same in every NumPy
        strength = noise.normal(size=n)
        matrix = (np.subtract.outer(strength, strength) + noise.normal(0.3, 0.6, (n, n))).round(1)
        options = {"algorithm": algorithm, "as_published": as_published, "oracle": oracle, "k": k}
        how = {"budget": budget, "seed": 3, **options}
        ranking = watched(matrix, **how)[0] if algorithm in ANY_SIZE else duelrank.rank(matrix, **how)
        top = " ".join(map(str, ranking.order[: 2 * k]))
        rows.append(options | {"n": n, "top": top, "calls": ranking.calls, "rounds": ranking.rounds})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for run in (simulated, ranked):
        table = pd.concat([run(*case) for case in CASES])
        table.to_csv(FOLDER / f"{run.__name__}.csv", index=False, float_format="%.10g")
