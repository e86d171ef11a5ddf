"""One run serves every budget, though it scores its standing only where that may have changed."""

import numpy as np
import pytest

from duelrank.api.settings import make_setting
from duelrank.sim.trials import Worker

FRESH = "position-biased:drift=0.3,cache=0.2"
SIZES = [
    {"n": 12, "k": 4},
    {"n": 30, "k": 5, "cutoff": 10},  # as wide as the shortlist that `mohajer-bubble` takes from the standing
    {"n": 150, "k": 10, "scores_sorted": True},
    {"n": 20, "k": 20, "unit": "tokens"},
]


@pytest.mark.parametrize("judge", ["like-flan-t5-large", FRESH])
@pytest.mark.parametrize("oracle", ["randomized", "bidirectional"])
@pytest.mark.parametrize(
    "algorithm",
    [
        *("bubble", "heap", "quick", "mohajer", "mohajer:repeats=3", "mohajer-bubble", "pac", "tournament", "setwise"),
        *("heap:depth=7", "all-pairs", "anchor", "pac:as_published=true", "mohajer:as_published=true"),
    ],
)
def test_each_of_many_budgets_gives_what_it_gives_alone(algorithm, oracle, judge):
    for sizes in SIZES:
        budgets = np.arange(300) * (150 if "unit" in sizes else 1)
        options = {"world": "gaussian:quality=0.2", "groups": 1, **sizes}
        together, alone = (Worker(make_setting(algorithm, oracle, judge, budgets=b, **options)) for b in (budgets, 0))
        together.run(0, 12)
        for budget, sums in zip(budgets, together.sums[0].cumsum(axis=0), strict=True):
            alone.runner.ledger.budgets[0], alone.sums[:] = budget, 0
            alone.run(0, 12)
            assert alone.sums[0, 0].tolist() == sums.tolist()
