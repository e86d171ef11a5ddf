"""One reranking beside its own first stage, for the report of `rerank`."""

from typing import Any

import numpy as np

from ...sim.report import COSTS
from .analysis import analyse
from .report import report
from .runs import JudgedRun, with_costs
from .systems import FIRST_STAGE


def against_first_stage(name: str, results: Any, cutoff: int, left_out: str) -> str:
    """`results` has a row for each judged query."""
    rows = results.set_index("query_id").assign(unjudged=np.nan)
    first = JudgedRun(FIRST_STAGE, rows.assign(ndcg=rows["ndcg_first_stage"], **dict.fromkeys(COSTS, 0)))
    queries = list(rows.index)
    systems = [run.scored(queries) for run in (first, with_costs(JudgedRun(name, rows), results))]
    tables = analyse(systems, queries, (np.inf,), "calls", None)
    return report(tables, {"cutoff": cutoff, "queries": len(queries)}, [left_out] * bool(left_out))
