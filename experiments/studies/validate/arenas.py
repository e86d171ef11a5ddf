"""Running rankers on a recorded judge, and on a synthetic one in its place.

A recording of some runs can replay just those runs. One of every ordered pair can replay any ranker.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ....algorithms.ranking import Ranking
from ....algorithms.registry import PAIRWISE
from ....api.ranking import rank
from ....api.reranking import query_seed
from ....oracles.judges.function import Batched
from ....oracles.judges.recorded import Recorded
from ....oracles.llm.replay import Replay
from ....sim.calibration.design import Design
from ....sim.calibration.imitate import imitator
from ....sim.collection import Collection
from ....sim.curve import Curve
from ....sim.report import COSTS
from ....sim.trials import Worker
from ....support.errors import JudgeError
from ...framework.study import Case

MOHAJER, PAC, BAYES = "mohajer:as_published=true", "pac:as_published=true", "bayes"
BAYES_BUDGET = 100
_POINTS = 25  # about as many budgets on a curve, at most
_DENSE_DRAWS, _DENSE_CELLS = 100, 20_000_000

Twins = Sequence[tuple[list[str], dict[str, float]]]  # the parameters of the judge that stands in on some queries


class Outcome(NamedTuple):
    """Frames indexed by query id, with a column for each budget."""

    ndcg: pd.DataFrame
    gain: pd.DataFrame
    calls: pd.DataFrame
    tokens: pd.DataFrame
    rounds: pd.DataFrame
    variance: pd.DataFrame  # of the gain, from one draw of the judge to the next


@dataclass(frozen=True)
class Entry:
    algorithm: str
    oracle: str
    real: Outcome


def _outcome(curve: Curve, query_ids: Sequence[str]) -> Outcome:
    ndcg, gain, *costs, squared = (
        pd.DataFrame(curve.by_group(metric), pd.Index(query_ids), pd.Index(curve.setting.budgets))
        for metric in ("ndcg", "gain", *COSTS, "gain_squared")
    )
    return Outcome._make([ndcg, gain, *costs, (squared - gain**2).clip(lower=0)])


class RecordedRuns:
    """Rankers on the run's first n candidates, replayed exactly as `duelrank rerank` recorded them."""

    def __init__(self, case: Case, world: Collection, judgements: pd.DataFrame) -> None:
        self.case, self.world, self.replay = case.in_calls(), world, Replay(judgements)
        self.n = case.n
        self._doc_ids = world.candidates(case.n)
        self._worker = Worker(case.setting("first-stage", judge="perfect", world=world))

    def entries(self) -> list[Entry]:
        """Each ranker, on the queries for which the recording holds all that it asks."""
        planned = {MOHAJER: ("randomized", None), PAC: ("randomized", None), BAYES: ("auto", BAYES_BUDGET)}
        planned |= {spec: ("auto", self.case.options["budget"] or None) for spec in self.case.algorithms}
        entries = (self._entry(spec, *how) for spec, how in planned.items())
        return [entry for entry in entries if entry]

    def predict(self, entry: Entry, twins: Twins) -> Outcome:
        recorded = entry.real.gain
        folds = [(own, judge) for query_ids, judge in twins if (own := recorded.index.intersection(query_ids).tolist())]
        settings = [
            self.case.setting(
                entry.algorithm,
                entry.oracle,
                judge=judge,
                world=self.world.only(query_ids),
                budgets=recorded.columns,
                trials=max(self.case.trials // len(recorded), 2) * len(query_ids),
            )
            for query_ids, judge in folds
        ]
        parts = [_outcome(curve, sorted(ids)) for curve, (ids, _) in zip(self.case.run(settings), folds, strict=True)]
        return Outcome(*(pd.concat(frames).loc[recorded.index] for frames in zip(*parts, strict=True)))

    def _entry(self, spec: str, oracle: str, budget: int | None) -> Entry | None:
        whole = {}
        for number in range(self.world.query_count):
            try:
                whole[number] = self._rank(number, spec, oracle, budget)
            except JudgeError:
                continue
        if len(whole) < 2:
            return None
        longest = budget or max(1, *(ranking.calls for ranking in whole.values()))
        step = 10 * math.ceil(longest / _POINTS / 10)
        budgets = [*range(step, longest, step), budget or math.inf]
        if spec == MOHAJER and self.case.options["mohajer_calls"] < longest:
            budgets = sorted({*budgets, self.case.options["mohajer_calls"]})
        ndcg, spent = {}, {cost: {} for cost in COSTS}
        for limit in [0, *budgets]:
            rankings = {n: r if limit >= r.calls else self._rank(n, spec, oracle, int(limit)) for n, r in whole.items()}
            places = {n: r.order if limit else range(len(r.order)) for n, r in rankings.items()}
            orders = {self.world.query_ids[n]: [self._doc_ids[n][at] for at in own] for n, own in places.items()}
            ndcg[limit] = self.world.ndcg(orders, self.case.k)
            for cost, own in spent.items():
                own[limit] = pd.Series([getattr(ranking, cost) for ranking in rankings.values()], list(orders))
        scores = pd.DataFrame(ndcg)[budgets]
        costs = (pd.DataFrame(own)[budgets] for own in spent.values())
        real = Outcome._make([scores, scores.sub(ndcg[0], axis=0), *costs, 0 * scores])
        return Entry(spec, next(iter(whole.values())).oracle, real)

    def _rank(self, number: int, spec: str, oracle: str, budget: int | None) -> Ranking:
        query_id, doc_ids = self.world.query_ids[number], self._doc_ids[number]

        def margins(pairs: Sequence[tuple[int, int]]) -> list[float]:
            return [self.replay.judgement((query_id, doc_ids[a], doc_ids[b])).margin or 0.0 for a, b in pairs]

        scores = self.world.scores[self.world.starts[number] :][: len(doc_ids)] if self.world.has_scores else None
        judge, seed = Batched(margins, self.replay.has_margins), query_seed(self.case.seed, query_id)
        self._worker.run(number, number + 1)  # so that prompts cost what the twin's do
        query = self._worker.query
        lengths: Any = {"lengths": query.read("lengths", len(doc_ids)), "query_length": query.query_tokens}
        return rank(judge, len(doc_ids), self.case.k, budget, spec, oracle, seed, scores=scores, frozen=True, **lengths)


def is_dense(design: Design) -> bool:
    """Whether all queries have every ordered pair of equally many candidates, all from the run."""
    sizes = np.bincount(design.candidates["query"])
    complete = len(design.prompts) == design.queries * sizes.max() * (sizes.max() - 1)
    return bool(complete and design.candidates["rank"].notna().all())


class DenseLists:
    """Every ranker, on lists of just the recorded candidates. NDCG's ideal is the best order of such a list."""

    def __init__(self, case: Case, world: Collection, design: Design) -> None:
        self.case, self.design = case, design
        self.n = n = len(design.candidates) // design.queries
        self.query_ids = design.candidates["query_id"].unique().tolist()
        self.budgets = sorted({case.budget_for(round(calls)) for calls in np.geomspace(n / 2, n * (n - 1), 8)})
        lists = design.candidates.merge(
            world.run.filter(["query_id", "doc_id", "score", "passage_length", "query_length"]),
            on=["query_id", "doc_id"],
        )
        self._lists, self._has_scores = lists.sort_values(["query", "rank"]), world.has_scores
        self._stand_ins: dict[str, tuple[np.ndarray, Collection]] = {}

    def entries(self) -> list[Entry]:
        specs = dict.fromkeys([*(name for name in PAIRWISE if name != "first-stage"), *self.case.algorithms])
        matrices = self._matrices(self.design, self.design.calls["margin"].to_numpy()[None])
        curves = [self._run(spec, matrices, self._world(1)) for spec in specs]
        return [Entry(c.setting.algorithm.spec, c.setting.oracle, _outcome(c, self.query_ids)) for c in curves]

    def predict(self, entry: Entry, twins: Twins) -> Outcome:
        """The simulator would take a list's places for its first-stage ranks, so the twin's matrices are drawn here."""
        draws = int(np.clip(_DENSE_CELLS // (len(self.query_ids) * self.n**2), 2, _DENSE_DRAWS))
        if (key := repr(twins)) not in self._stand_ins:
            matrices = np.zeros((len(self.query_ids), draws, self.n, self.n))
            for fold, (query_ids, judge) in enumerate(twins):
                part = self.design.only(query_ids)
                seeds = np.random.SeedSequence([self.case.seed, fold]).generate_state(draws).tolist()
                margins = np.array(list(map(imitator(part, judge), seeds)))
                matrices[np.isin(self.query_ids, query_ids)] = self._matrices(part, margins)
            self._stand_ins[key] = matrices, self._world(draws)
        drawn = _outcome(self._run(entry.algorithm, *self._stand_ins[key]), np.repeat(self.query_ids, draws).tolist())
        means = (frame.groupby(level=0).mean() for frame in drawn[:-1])
        return Outcome._make([*means, drawn.gain.groupby(level=0).var()])

    def _matrices(self, design: Design, margins: np.ndarray) -> np.ndarray:
        """[draw, call] -> [query, draw, first, second]. A prompt that was repeated keeps its first answer."""
        place = design.candidates.groupby("query")["rank"].rank(method="first").to_numpy(int) - 1
        first, second = design.prompts[["first", "second"]].to_numpy().T
        earliest = np.unique(design.calls["prompt"], return_index=True)[1]
        matrices = np.zeros((design.queries, len(margins), self.n, self.n))
        matrices[first // self.n, :, place[first], place[second]] = margins[:, earliest].T
        return matrices

    def _world(self, copies: int) -> Collection:
        rows = np.arange(len(self._lists)).reshape(-1, 1, self.n).repeat(copies, axis=1).ravel()
        lists = self._lists.iloc[rows].assign(query_id=[f"{row // self.n:09}" for row in range(len(rows))])
        lists.attrs["has_scores"] = self._has_scores
        return Collection(lists, lists)

    def _run(self, spec: str, matrices: np.ndarray, world: Collection) -> Curve:
        margins: Any = matrices.reshape(-1, self.n, self.n)
        judge = Recorded(margins if self.design.has_margins else margins > 0, as_margins=True)
        setting = self.case.setting(spec, judge=judge, world=world, n=self.n, budgets=self.budgets)
        (curve,) = self.case.run([setting])
        return curve
