"""The rest of the paper, in simulation: its tables, savings, sweep over k, significance tests and latency."""

import numpy as np

from ....support.limits import MAX_K
from ....support.specs import Option
from ...framework import published
from ...framework.rows import check_sizes
from ...framework.study import Case, Several, Study, Tables
from .latency import latency_tables
from .report import report
from .savings import against_sorts, to_peak
from .scores import main_worlds
from .tables import budgets_of, run_grid, significance, sweep_k, table_1, to_completion


def measure(case: Case) -> Tables:
    check_sizes(case)
    grid = run_grid(case, main_worlds(case), budgets_of(case), case.trials)
    with np.errstate(divide="ignore", invalid="ignore"):  # a saving on no calls is NaN
        savings = {"savings": against_sorts(case, grid), "peak": to_peak(case)}
    return {
        "results": table_1(case, grid),
        "completion": to_completion(case, grid),
        **savings,
        "k_sweep": sweep_k(case),
        "significance": significance(case, grid),
        **latency_tables(case),
    }


STUDY = Study(
    measure,
    report,
    trials=80_000,
    options={
        "ks": Several((1, 5, 10, 20, 30, 50), 1, MAX_K),
        "batch_size": Option(published.BATCH_SIZE, 1, 1_000_000),
        "seconds_per_call": Option(published.SECONDS_PER_CALL, 1e-6, 1e6),
    },
    takes=("algorithms", "collections"),
)
