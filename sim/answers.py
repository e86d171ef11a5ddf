"""A real model's answers, which go by ids, and how they become the judge of a collection's numbered candidates."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..algorithms.registry import ALGORITHMS, Configured
from ..corpora.shipped import RECORDINGS
from ..oracles.judges.dense import DenseJudge
from ..oracles.judges.judge import Judge, JudgeState
from ..oracles.judges.scored import USUAL_TERMS, ScoredJudge
from ..support.errors import InputError
from ..support.progress import say
from ..support.specs import known
from .collection import Collection
from .worlds import World

USUAL_N = 100
SINGLE, PAIR, SET = range(3)  # kinds of prompt
_IDS = ["query_id", "doc_id"]
_USUAL_QUERY_TOKENS = 8


@dataclass(frozen=True)
class _Reach:
    """How far down every list one kind of prompt has its answers."""

    depth: float  # inf for whole lists
    limit: str = ""  # the same in words


@dataclass(frozen=True)
class _Placed:
    judge: Judge
    reaches: tuple[_Reach, ...]  # by kind of prompt
    counted: Collection | None  # the world with the answers' own token counts, if they have any


class Answers(ABC):
    frozen, has_margins = True, True
    _adapting: tuple[int, ...] = (2,)  # sizes of prompt that must be whole for an algorithm that takes what is offered

    def __init__(self, name: str, source: Mapping[str, str], candidates: pd.DataFrame) -> None:
        """`candidates` has query_id and doc_id, and any of score, pointwise, tokens and query_tokens."""
        self.name, self._source, self._candidates = name, source, candidates
        self.query_ids = set(candidates["query_id"].unique())
        self._placed: WeakKeyDictionary[Collection, _Placed] = WeakKeyDictionary()
        self._covered: WeakKeyDictionary[Collection, Collection | None] = WeakKeyDictionary()
        self._said: set[int] = set()

    def __str__(self) -> str:
        return self.name

    @property
    def described(self) -> dict[str, Any]:
        """For a manifest."""
        return {"kind": type(self).__name__.lower(), "answers": dict(self._source)}

    def attach(self, judge: JudgeState, n: int, errors: list[BaseException]) -> None:
        raise self._needs_lists()

    def collection(self, world: World) -> Collection:
        """The world, if it is one that shares queries with these answers."""
        if not isinstance(world, Collection):
            raise self._needs_lists()
        if self.query_ids.isdisjoint(world.query_ids):
            raise InputError(
                f"{self} and {world} share no query: the judge has ids such as {sorted(self.query_ids)[:1]}, "
                f"the lists such as {world.query_ids[:1]}"
            )
        return world

    def cover(self, world: World, n: int | None, algorithms: Sequence[Configured | None]) -> tuple[World, int]:
        """The world without the queries that these answers lack, and n, which by default is as deep as they go."""
        whole = self.collection(world)
        if whole not in self._covered:
            lacking = [query_id for query_id in whole.query_ids if query_id not in self.query_ids]
            self._covered[whole] = whole.only(self.query_ids) if lacking else None
            if lacking:
                count = f"{len(lacking):,} of {whole.query_count:,} queries"
                say(f"Left out {count}, which {self} lacks, such as {lacking[0]}.")
        world = self._covered[whole] or whole
        if n is None:
            depth = min(self.depth(world, algorithm) for algorithm in algorithms)
            n = int(depth) if 1 < depth < USUAL_N else USUAL_N
            if n < USUAL_N and n not in self._said:
                self._said.add(n)
                say(f"n is {n}: {self} is whole to that depth.")
        return world, n

    def depth(self, world: World, algorithm: Configured | None = None) -> float:
        """The deepest n that it is sure to serve for this algorithm, by default a pairwise one. inf for any n."""
        reach = self._reach(world, algorithm, surely=True)
        return math.inf if algorithm and algorithm.depth <= reach.depth else reach.depth

    def on(self, world: World, n: int, algorithm: Configured | None = None) -> tuple[Judge, World]:
        """The judge of this world's candidates by number, and the world with any lengths that the answers know."""
        reach = self._reach(world, algorithm, surely=False)
        if (algorithm.reranked(n) if algorithm else n) > max(reach.depth, 1):
            asks = f"n is {n}" if reach.depth > 1 or not algorithm else f"{algorithm.spec} cannot run"
            advice = f". Set n to {reach.depth} or less" * (reach.depth > 1)
            raise InputError(f"{asks}, but {reach.limit}{advice}" if advice else f"{asks}: {reach.limit}")
        placed = self._place(world)
        return placed.judge, placed.counted or world

    def _reach(self, world: World, algorithm: Configured | None, surely: bool) -> _Reach:
        reaches = self._place(world).reaches
        if algorithm is None:
            return reaches[PAIR]
        if algorithm.algorithm is ALGORITHMS.get(algorithm.name):
            if algorithm.name == "first-stage":
                return _Reach(math.inf)
            shows = self._adapting if algorithm.algorithm.adapts else algorithm.algorithm.shows
            return min((reaches[size - 1] for size in shows), key=lambda reach: reach.depth)
        return self._reach_of_any(reaches, surely)

    def _place(self, world: World) -> _Placed:
        world = self.collection(world)
        if world not in self._placed:
            query = np.repeat(np.arange(world.query_count), np.diff(world.starts))
            lists = pd.DataFrame({"query": query, "place": np.arange(len(query)) - world.starts[query]})
            lists = lists.assign(query_id=np.array(world.query_ids)[query], doc_id=world.doc_ids.to_numpy())
            lists = lists.merge(self._candidates, how="left", on=_IDS)
            self._placed[world] = _Placed(*self._judge_of(lists, world.starts), self._counted(world))
        return self._placed[world]

    def _counted(self, world: Collection) -> Collection | None:
        if "tokens" not in self._candidates:
            return None
        found: Any = world.run[_IDS].merge(self._candidates, how="left", on=_IDS).set_axis(world.run.index)
        unknown = pd.Series(np.nan, found.index)
        passages = found["tokens"].fillna(world.run.get("passage_length", unknown))
        queries = found.get("query_tokens", unknown).groupby(found["query_id"]).transform("max")
        queries = queries.fillna(world.run.get("query_length", unknown))
        run = world.run.assign(passage_length=passages, query_length=queries.where(queries >= 0, _USUAL_QUERY_TOKENS))
        return Collection(run, world.qrels, world.name, world.selves)

    def _whole(self, lists: Any, answered: Any, what: str, lacks: str) -> _Reach:
        if (missing := lists[~answered]).empty:
            return _Reach(math.inf)
        first = missing.loc[missing["place"].idxmin()]
        depth = int(first["place"])
        where = f"query {first['query_id']} lacks {lacks} for {first['doc_id']}, its candidate number {depth + 1}"
        return _Reach(depth, f"{self} has {what} only to depth {depth} ({where})")

    def _needs_lists(self) -> InputError:
        flags, run = ("--qrels", repr(self.name)) if self.name in RECORDINGS else ("--run and --qrels", "run")
        return InputError(
            f"{self} answers about real queries and documents, so it needs their lists and qrels: "
            f"give {flags}, or in Python world=load_world({run}, qrels)"
        )

    @abstractmethod
    def _judge_of(self, lists: pd.DataFrame, starts: np.ndarray) -> tuple[Judge, tuple[_Reach, ...]]: ...

    @abstractmethod
    def _reach_of_any(self, reaches: tuple[_Reach, ...], surely: bool) -> _Reach:
        """For an algorithm, such as a user's, that may show any kind of prompt."""


class Recording(Answers):
    """`pairs` has query_id, first, second and margin, with each prompt once."""

    def __init__(
        self, name: str, source: Mapping[str, str], candidates: pd.DataFrame, pairs: pd.DataFrame, has_margins: bool
    ) -> None:
        super().__init__(name, source, candidates)
        self._pairs, self.has_margins = pairs, has_margins
        self.query_ids |= set(pairs["query_id"].unique())

    def _judge_of(self, lists: pd.DataFrame, starts: np.ndarray) -> tuple[Judge, tuple[_Reach, ...]]:
        rows = pd.MultiIndex.from_frame(lists.filter(_IDS))
        shown = np.array([
            rows.get_indexer(pd.MultiIndex.from_frame(self._pairs.filter(["query_id", side])))
            for side in ("first", "second")
        ])  # fmt: skip
        listed = (shown >= 0).all(axis=0)
        shown, places = shown[:, listed], lists["place"].to_numpy()
        met = np.bincount(shown.max(axis=0), minlength=len(lists))  # each candidate's prompts with those above it
        pairs = self._whole(lists, met == 2 * places, "every ordered pair", "a pair")
        singles = self._whole(lists, lists["pointwise"].notna(), "single prompts", "one")
        if self._candidates.empty:
            singles = _Reach(0, f"{self} has no answers to single prompts")
        sets = _Reach(0, f"{self} is a recording, and cannot answer about three or more candidates at once")
        reaches, longest = (singles, pairs, sets), places.max() + 1

        side = int(min(pairs.depth, longest))
        within = (places[shown] < side).all(axis=0)
        margins, (first, second) = np.zeros((len(starts) - 1, side, side)), shown[:, within]
        cells = lists["query"].to_numpy()[first], places[first], places[second]
        margins[cells] = self._pairs["margin"].to_numpy()[listed][within]
        refusals = tuple(f"the algorithm asked what was not recorded: {reach.limit}" for reach in reaches)
        rated = int(min(singles.depth, longest))
        return DenseJudge(margins, _filled(lists["pointwise"]), starts, rated, self.has_margins, refusals), reaches

    def _reach_of_any(self, reaches: tuple[_Reach, ...], surely: bool) -> _Reach:
        """The judge itself stops a run that goes deeper than one kind of prompt was recorded."""
        if surely and reaches[PAIR].depth > 1:
            return reaches[PAIR]
        return max(reaches[PAIR], reaches[SINGLE], key=lambda reach: reach.depth)


class Scores(Answers):
    """`terms` are the synthetic model's, in units of the scores' standard deviation within a query."""

    _adapting = (1, 2)

    def __init__(self, name: str, source: Mapping[str, str], candidates: Any) -> None:
        by_query = candidates.groupby("query_id", sort=False)["score"]
        if (by_query.max() == by_query.min()).all():
            raise InputError(f"{name} gives all of each query's candidates one score, so it cannot be a judge")
        centred = candidates["score"] - by_query.transform("mean")
        self.spread = math.sqrt((centred**2).sum() / (len(centred) - by_query.ngroups))
        self.terms = USUAL_TERMS
        super().__init__(name, source, candidates.assign(score=centred / self.spread))

    @property
    def frozen(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.terms.frozen

    @property
    def described(self) -> dict[str, Any]:
        return super().described | {"terms": self.terms.parameters}

    def replace(self, **terms: object) -> Self:
        settable = [name for name in self.terms.parameters if name not in ("signal", "lexical")]
        changed = copy.copy(self)
        changed.terms = self.terms.replace(**{known(f"setting of {self}", key, settable): terms[key] for key in terms})
        changed._placed = WeakKeyDictionary()
        return changed

    def _judge_of(self, lists: pd.DataFrame, starts: np.ndarray) -> tuple[Judge, tuple[_Reach, ...]]:
        singles = scores = self._whole(lists, lists["score"].notna(), "scores", "one")
        answers = np.zeros(0)
        if "pointwise" in lists:
            singles = self._whole(lists, lists["pointwise"].notna(), "pointwise answers", "one")
            answers = _filled(lists["pointwise"])
        return ScoredJudge(self.terms, self.spread, _filled(lists["score"]), answers, starts), (singles, scores, scores)

    def _reach_of_any(self, reaches: tuple[_Reach, ...], surely: bool) -> _Reach:
        return reaches[SINGLE]  # which is never deeper than the scores


def _filled(column: Any) -> np.ndarray:
    """No run reaches the gaps."""
    return column.fillna(0).to_numpy(float)
