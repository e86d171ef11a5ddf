"""Which algorithm, depth and oracle to use for one case, by measurement."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from ...oracles.judges.judge import Judge
from ...oracles.judges.recorded import Recorded
from ...oracles.ledger import UNITS
from ...oracles.oracle import ORACLES
from ...outputs.folder import Output
from ...sim.calibration.fit import Fit, load_fit
from ...sim.collection import Collection
from ...sim.fitted import FittedJudge
from ...sim.worlds import World
from ...support.errors import InputError
from ...support.limits import MAX_BUDGET, whole
from ...support.repeating import repeatable
from ...support.specs import Option, known, split_spec
from ...support.tidy import records
from ..framework.cases import make_case
from ..framework.conditions import longest_list
from ..framework.study import Case, Result, Several
from .plans import plans
from .report import report
from .search import choose, measure, within_rounds
from .trials import GROUPS, Trials, derived_seed

TRIALS = 3_000
_USUAL_BUDGET = {"calls": 200, "tokens": 50_000}
_QUERIES_TO_SPLIT = 200


@dataclass(frozen=True, repr=False)
class Advice(Result):
    """What `advise` returns: a `Result` whose `algorithm`, `oracle`, `budget` and `unit` go into `rank` or `rerank`.

    Attributes:
        rerank: Whether to rerank. None if a fit leaves that open; the advice is then the best plan, should you rerank.
        best: The best plan within the budget. Like the next three, it is a row of `tables["results"]`, with
            attributes such as `algorithm`, `gain`, `gain_low` and `gain_high`.
        runner_up: The best plan of another algorithm.
        near_ceiling: The plan and the smallest budget that come near the ceiling.
        ceiling: The best plan when the budget is ignored.
    """

    rerank: bool | None
    best: Any
    runner_up: Any
    near_ceiling: Any
    ceiling: Any

    @property
    def algorithm(self) -> str:
        return "first-stage" if self.rerank is False else self.best.algorithm

    @property
    def oracle(self) -> str:
        return self.best.oracle

    @property
    def budget(self) -> int:
        return 0 if self.rerank is False else self.best.budget

    @property
    def unit(self) -> str:
        return self.best.unit


@repeatable
def advise(
    n: int | None = None,
    k: int = 10,
    budget: int | None = None,
    judge: Any = "like-flan-t5-xl",
    world: Any = "trec-dl",
    *,
    unit: str = "calls",
    max_rounds: int | None = None,
    price: float | None = None,
    seconds_per_call: float | None = None,
    margin: float = 1.0,
    min_gain: float = 0.0,
    algorithms: str | Iterable[str] = (),
    oracles: str | Iterable[str] = ORACLES,
    trials: int = TRIALS,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Advice:
    """Find the best algorithm, settings and oracle for a budget, or learn that reranking will not pay.

    It chooses on some trials, and measures the choice on others. A `Fit` as the judge brings its uncertainty along.
    docs/advise.md has the method.

    Args:
        budget: The most that a query may cost. By default 200 calls, or 50,000 tokens.
        price: The price of one call, or of one token if the budget counts tokens. It is only for the report.
        seconds_per_call: Likewise, the time that a call takes.
        margin: How many NDCG points below the ceiling count as reaching it. The ceiling is the best result when the
            budget is ignored.
        min_gain: The least gain, in NDCG points, that is worth reranking for.
        algorithms: More algorithms to weigh beside the built-in ones.
        oracles: The oracles to consider. Leave out "margin" if your judge says only who won.
        trials: How many trials measure the chosen plans.

    `judge`, `world`, `n`, `threads` and `progress` are as for `simulate`.
    `k`, `unit`, `max_rounds` and `seed` are as for `rank`. `out` and `overwrite` are as for `compare`.
    """
    budget = _USUAL_BUDGET[known("unit", unit, UNITS)] if budget is None else budget
    amounts = {"price": price, "seconds_per_call": seconds_per_call, "margin": margin, "min_gain": min_gain}
    options: dict[str, Any] = {
        "budget": whole("budget", budget, 0, MAX_BUDGET),
        "max_rounds": None if max_rounds is None else whole("max_rounds", max_rounds, 0, MAX_BUDGET),
        "oracles": Several(ORACLES, choices=tuple(ORACLES)).parse("oracle", oracles),
        **{name: None if value is None else Option(0.0, 0, 1e9).parse(name, value) for name, value in amounts.items()},
    }
    case = make_case(judge, world, n, k, trials, seed, algorithms, None, options, unit, threads=threads, show=progress)
    if len(case.worlds) > 1 or min(case.n, longest_list(case)) < 2:
        raise InputError("advise needs one world, with lists of at least 2 candidates")
    if out is not None:
        Output(out, "advise", case.settings, overwrite)  # refuse before the work, not after

    fit, judges = _plausible_judges(judge, case)
    allowed = [oracle for oracle in options["oracles"] if case.judge.has_margins or oracle != "margin"]
    if not allowed:
        raise InputError("this judge gives only verdicts, so it cannot serve the margin oracle")
    earlier, fresh = _split_queries(case)
    choosing = Trials(case, earlier, judges[: GROUPS // 6], max(case.trials // 3, 2), derived_seed(case.seed, 0, 3))
    candidates = plans(case, allowed)
    if max_rounds is not None:
        candidates = within_rounds(candidates, choosing, options["max_rounds"])
    chosen, screening = choose(candidates, choosing)
    tables = case.labelled(
        measure(chosen, Trials(case, fresh, judges, case.trials, case.seed)) | {"screening": screening}
    )

    rows = records(tables["results"])
    least = options["min_gain"] / 100
    unsettled = getattr(case.judge, "extremes", ()) and rows[0].gain_low <= least < rows[0].gain_high
    rerank = None if unsettled else bool(rows[0].gain_low > least)
    tables["results"].insert(1, "advised", [rerank, False, False, False])
    text = report(tables, case, fit, None if earlier is fresh else (earlier.query_count, fresh.query_count))
    advice = Advice("advise", case.settings, tables, text, rerank, *rows)
    if out is not None:
        advice.save(out, overwrite)
    return advice


def _plausible_judges(judge: Any, case: Case) -> tuple[Fit | None, list[Judge]]:
    """A fit and judges drawn from it, with any parameters that the spec sets held there; or just the one judge."""
    name, held = split_spec(fspath(judge)) if isinstance(judge, str | PathLike) else ("", {})
    fit = load_fit(name) if name.lower().endswith(".json") else judge
    if not isinstance(case.judge, FittedJudge) or not isinstance(fit, Fit):
        return None, [case.judge]
    return fit, [replace(case.judge, extremes=()).replace(**(draw | held)) for draw in fit.draws(GROUPS, case.seed)]


def _split_queries(case: Case) -> tuple[World, World]:
    """The world to choose on and the one to report on. A large collection gives each queries of its own."""
    world = case.world
    if not isinstance(world, Collection) or world.query_count < _QUERIES_TO_SPLIT or isinstance(case.judge, Recorded):
        return world, world
    ids = np.random.default_rng(case.seed).permutation(world.query_ids).tolist()
    cut = min(len(ids) // 2, max(case.trials // 9, _QUERIES_TO_SPLIT // 2))
    return world.only(ids[:cut]), world.only(ids[cut:][: max(case.trials // 4, _QUERIES_TO_SPLIT // 2)])
