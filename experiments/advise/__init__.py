"""Which algorithm, depth and oracle to use for one case, by measurement."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from ...oracles.judges.judge import Judge
from ...oracles.judges.presets import SyntheticJudge
from ...oracles.judges.recorded import Recorded
from ...oracles.ledger import UNITS
from ...oracles.llm.judge import TextJudge
from ...oracles.oracle import ORACLES
from ...outputs.folder import Output
from ...outputs.manifest import plain
from ...sim.answers import USUAL_N
from ...sim.calibration.fit import Fit, load_fit
from ...sim.collection import Collection
from ...sim.fitted import FittedJudge
from ...sim.spanning import derived_seed
from ...sim.worlds import World
from ...support.errors import InputError
from ...support.limits import MAX_BUDGET, whole
from ...support.repeating import repeatable
from ...support.specs import Option, known, split_spec
from ...support.tidy import records
from ..framework.cases import make_case
from ..framework.conditions import longest_list
from ..framework.study import Case, Result, Several
from .plans import offered, plans
from .report import report
from .sampling import Sample
from .search import choose, measure, within_rounds, within_tokens
from .trials import GROUPS, Trials
from .verdict import Verdict, decide

TRIALS = 3_000
_USUAL_BUDGET = {"calls": 200, "tokens": 50_000}
_QUERIES_TO_SPLIT = 200
_SAYS_NOTHING = SyntheticJudge(signal=0.0, bias=1.0)


@dataclass(frozen=True, repr=False)
class Advice(Result):
    """What `advise` returns: a `Result` whose `algorithm`, `oracle`, `budget` and `unit` go into `rank` or `rerank`.

    Attributes:
        rerank: Whether to rerank. None if it cannot tell; the advice is then the best plan, should you rerank.
        best: The best plan within the budget. Like the next three, it is a row of `tables["results"]`, with
            attributes such as `algorithm`, `gain`, `gain_low` and `gain_high`.
        runner_up: The best plan of another algorithm.
        near_ceiling: The plan and the smallest budget that come near the ceiling.
        ceiling: The best plan when the budget is ignored.
        queries_needed: If it cannot tell, about how many labelled queries would settle it.
        to_settle: The command that would.
        fit: The judge's twin, if it was given or measured.
    """

    rerank: bool | None
    best: Any
    runner_up: Any
    near_ceiling: Any
    ceiling: Any
    queries_needed: int | None = None
    to_settle: str = ""
    fit: Fit | None = None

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

    @property
    def max_rounds(self) -> int | None:
        return self.settings["options"]["max_rounds"] or None

    def _texts(self) -> dict[str, str]:
        return super()._texts() | ({"fit.json": self.fit.to_json()} if self.fit and "sample" in self.settings else {})


@repeatable
def advise(
    n: int | None = None,
    k: int = 10,
    budget: int | None = None,
    judge: Any = None,
    world: Any = "trec-dl",
    *,
    lists: Any = None,
    qrels: Any = None,
    calls: int | None = None,
    store: str | Path | None = None,
    unit: str = "calls",
    max_rounds: int | None = None,
    price: float | None = None,
    seconds_per_call: float | None = None,
    tolerance: float = 1.0,
    min_gain: float = 0.0,
    algorithms: str | Iterable[str] = (),
    oracles: str | Iterable[str] = ORACLES,
    pairs_only: bool = False,
    trials: int = TRIALS,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    out: str | Path | None = None,
    overwrite: bool = False,
    margin: float | None = None,
) -> Advice:
    """Find the best algorithm, settings and oracle for a budget, or learn that reranking will not pay, or may not.

    It chooses on some trials, and measures the choice on others. A `Fit` as the judge brings its uncertainty along.
    docs/advise.md has the method.

    Args:
        budget: The most that a query may cost. By default 200 calls, or 50,000 tokens.
        lists: Candidates with their texts, as `read_candidates` returns or takes them. With them, `judge` is a real
            one, as for `rerank`, and is measured first.
        qrels: The labels for `lists`. Only the queries that they cover are put to the judge.
        calls: The most to spend on measuring it. By default 100 for each labelled query, up to 5,000.
        store: A file that keeps its answers, so that none is paid for twice.
        price: The price of one call, or of one token if the budget counts tokens. It is only for the report.
        seconds_per_call: Likewise, the time that a call takes.
        tolerance: A difference that is too small to matter, in NDCG points.
        min_gain: The least gain, in NDCG points, that is worth reranking for.
        algorithms: More algorithms to weigh beside the built-in ones.
        oracles: The oracles to consider. Leave out "margin" if your judge says only who won.
        pairs_only: Leave out the built-in algorithms that show one passage, or more than two.
        trials: How many trials measure the chosen plans.
        margin: Another name for `tolerance`.

    `judge`, `world`, `n`, `threads` and `progress` are as for `simulate`.
    `k`, `unit`, `max_rounds` and `seed` are as for `rank`. `out` and `overwrite` are as for `compare`.
    """
    budget = _USUAL_BUDGET[known("unit", unit, UNITS)] if budget is None else budget
    amounts = {"price": price, "seconds_per_call": seconds_per_call, "min_gain": min_gain}
    options: dict[str, Any] = {
        "budget": whole("budget", budget, 0, MAX_BUDGET),
        "max_rounds": None if max_rounds is None else whole("max_rounds", max_rounds, 0, MAX_BUDGET),
        "oracles": Several(ORACLES, choices=tuple(ORACLES)).parse("oracle", oracles),
        "margin": Option(0.0, 0, 1e9).parse("tolerance", tolerance if margin is None else margin),
        "pairs_only": bool(pairs_only),
        **{name: None if value is None else Option(0.0, 0, 1e9).parse(name, value) for name, value in amounts.items()},
    }
    sample, spent = None, ""
    if isinstance(judge, TextJudge) or any(given is not None for given in (lists, qrels, calls, store)):
        if not (isinstance(world, str) and world == "trec-dl"):
            raise InputError("a real judge is measured on lists and qrels, which take the place of world")
        sample = Sample.of(judge, lists, qrels, USUAL_N if n is None else n, calls, store)
        judge, world = "perfect", sample.world  # until all is checked, and the real one has been paid
    case = make_case(judge, world, n, k, trials, seed, algorithms, None, options, unit, threads=threads, show=progress)
    case = replace(case, settings=plain({**case.settings, **sample.settings})) if sample else case
    if len(case.worlds) > 1 or min(case.n, longest_list(case)) < 2:
        raise InputError("advise needs one world, with lists of at least 2 candidates")
    if out is not None:
        Output(out, "advise", case.settings, overwrite)  # refuse before the work, not after
    if sample:
        judge, spent = sample.fit(case)
        case = replace(case, judge=judge.as_judge() if judge else _SAYS_NOTHING)
    advice = _advice(case, *_plausible_judges(judge, case), spent)
    if out is not None:
        advice.save(out, overwrite)
    return advice


def _advice(case: Case, fit: Fit | None, judges: list[Judge], spent: str) -> Advice:
    options = case.options
    allowed = [oracle for oracle in options["oracles"] if case.judge.has_margins or oracle != "margin"]
    if not allowed:
        raise InputError("this judge gives only verdicts, so it cannot serve the margin oracle")
    earlier, later = _split_queries(case)
    choosing = Trials(case, earlier, judges[: GROUPS // 6], max(case.trials // 3, 2), derived_seed(case.seed, 0, 3))
    candidates = plans(case, allowed, set() if options["pairs_only"] else offered(case, fit))
    if options["max_rounds"] is not None:
        candidates = within_rounds(candidates, choosing, options["max_rounds"])
    candidates, measuring = within_tokens(candidates, choosing), Trials(case, later, judges, case.trials, case.seed)
    chosen, screening = choose(candidates, choosing)
    tables = case.labelled(measure(chosen, measuring) | {"screening": screening})

    rows = records(tables["results"])
    verdict = Verdict(False, 0.0) if case.judge is _SAYS_NOTHING else decide(rows[0], candidates, measuring)
    tables["results"].insert(1, "advised", [verdict.rerank, False, False, False])
    split = None if earlier is later else (earlier.query_count, later.query_count)
    text = report(tables, case, verdict, fit, split, spent)
    settling = {"queries_needed": verdict.queries, "to_settle": verdict.command}
    return Advice("advise", case.settings, tables, text, verdict.rerank, *rows, **settling, fit=fit)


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
