"""A user's run and qrels as a world."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import overload

import numpy as np
import pandas as pd

from ..corpora.columns import Source, is_path
from ..corpora.judged import read_judged_run
from ..corpora.shipped import own_run
from ..corpora.trec import read_qrels
from ..native.buffers import Floats, Ints, Longs
from ..native.kernels import address_of, kernel
from ..native.structs import Struct, struct
from ..oracles.prompt import PASSAGE_CUT, QUERY_CUT
from ..support.errors import InputError
from ..support.limits import MAX_RELEVANCE
from ..support.repeating import repeatable
from .metrics import Query, dcg, find_top_k
from .unlabelled import Unlabelled, load_unlabelled


@struct
class _Lists(Struct):
    n: int
    starts: Longs
    relevance: Floats
    scores: Floats
    has_scores: bool
    lengths: Ints  # empty without texts
    query_tokens: Ints
    ideal_dcg: Floats
    kth_relevance: Floats  # NaN until the query's first trial
    above_kth: Longs


@kernel
def _take_query(query: Query, lists: _Lists) -> None:
    number, start = query.number, lists.starts[query.number]
    query.n = min(lists.n, lists.starts[number + 1] - start)
    query.k = min(query.k, query.n)
    query.relevance = query.gain = lists.relevance[start:]
    query.scores = lists.scores[start:][: query.n * lists.has_scores]
    query.ideal_dcg = lists.ideal_dcg[number]
    if len(lists.lengths):
        query.lengths, query.query_tokens = lists.lengths[start:], lists.query_tokens[number]
    if math.isnan(lists.kth_relevance[number]):
        find_top_k(query)
        lists.kth_relevance[number], lists.above_kth[number] = query.kth_relevance, query.above_kth
    query.kth_relevance, query.above_kth = lists.kth_relevance[number], lists.above_kth[number]


class Collection:
    """The queries that a run and qrels share. An unjudged candidate counts as not relevant, as in trec_eval.

    Attributes:
        query_ids (list[str]): The queries that count, sorted.
        run (DataFrame): The first stage's lists.
        qrels (DataFrame): The relevance labels.
    """

    def __init__(self, run: pd.DataFrame, qrels: pd.DataFrame, name: str = "the run", selves: int = 0) -> None:
        self.run, self.qrels, self.name = run, qrels, name
        self.selves = selves  # candidates that were left out of the run for being their own query
        if np.any(qrels["relevance"] > MAX_RELEVANCE):
            raise InputError(f"the qrels hold a relevance above the limit of {MAX_RELEVANCE:,}")
        codes, retrieved = pd.factorize(run["query_id"], sort=True)
        judged = pd.Index(retrieved).isin(qrels["query_id"].unique())
        if not judged.any():
            raise InputError(
                f"{name} and its qrels share no query: the run has ids such as {run['query_id'].head(1).tolist()}, "
                f"the qrels such as {qrels['query_id'].head(1).tolist()}"
            )
        self.query_ids: list[str] = retrieved[judged].tolist()
        self.unjudged_queries = int((~judged).sum())
        self.unretrieved_queries = len(qrels["query_id"].unique()) - len(self.query_ids)

        rows = np.flatnonzero(judged[codes])
        lists = run.iloc[rows[np.argsort(codes[rows], kind="stable")]]
        self.starts = np.concatenate([[0], np.bincount(codes)[judged].cumsum()])
        self.doc_ids = lists["doc_id"]
        self.scores = lists["score"].to_numpy(float)
        self.has_scores = bool(run.attrs.get("has_scores", True) and np.isfinite(self.scores).all())
        # Uncut, in tokens; None without texts. Passages' go as `doc_ids` do, with -1 for a text that was not read.
        self.passage_lengths = self.query_lengths = None
        if "passage_length" in lists and np.any(lists["passage_length"] >= 0):
            self.passage_lengths = lists["passage_length"].fillna(-1).to_numpy(np.int32)
            self.query_lengths = lists["query_length"].fillna(-1).to_numpy(np.int32)[self.starts[:-1]]

        self._relevant = relevant = qrels[qrels["relevance"] > 0]
        self.relevance = np.zeros(len(lists))
        likely = np.flatnonzero(lists["doc_id"].isin(relevant["doc_id"]))  # so that the join is small
        joined = lists.iloc[likely][["query_id", "doc_id"]].merge(relevant, how="left", on=["query_id", "doc_id"])
        self.relevance[likely] = joined["relevance"].fillna(0)
        self._ideals: dict[int, np.ndarray] = {}

    def __str__(self) -> str:
        return self.name

    @property
    def query_count(self) -> int:
        return len(self.query_ids)

    @property
    def left_out(self) -> str:
        """Which queries do not count and why, in words; empty if all do."""
        reasons = {
            "of the run for having no judgements, without which NDCG is undefined": self.unjudged_queries,
            "of the qrels for having no candidates in the run": self.unretrieved_queries,
        }
        parts = [f"{count:,} {'query' if count == 1 else 'queries'} {why}" for why, count in reasons.items() if count]
        if self.selves:
            whose = f"{self.selves:,} {'query' if self.selves == 1 else 'queries'}"
            parts.append(f"the query itself from the candidates of {whose}, as BEIR does")
        return f"Left out {', and '.join(parts)}." if parts else ""

    def only(self, query_ids: Iterable[str]) -> "Collection":
        """The same world with only these queries."""
        wanted = list(query_ids)
        run, qrels = (frame.loc[frame["query_id"].isin(wanted)] for frame in (self.run, self.qrels))
        return Collection(run, qrels, self.name)

    def candidates(self, n: int) -> list[list[str]]:
        """Each query's first n document ids."""
        return [self.doc_ids.iloc[start : min(stop, start + n)].tolist() for start, stop in pairwise(self.starts)]

    @functools.cached_property
    def _grades(self) -> dict[str, dict[str, float]]:
        grades: dict[str, dict[str, float]] = {query_id: {} for query_id in self.query_ids}
        columns = (self._relevant[name].tolist() for name in ("query_id", "doc_id", "relevance"))
        for query_id, doc_id, grade in zip(*columns, strict=True):
            grades.get(query_id, {})[doc_id] = grade
        return grades

    def ideal_dcg(self, cutoff: int) -> np.ndarray:
        """Of each query, from all its qrels."""
        if cutoff not in self._ideals:
            ranked = (sorted(grades.values(), reverse=True) for grades in self._grades.values())
            self._ideals[cutoff] = np.array([dcg(np.array(grades), cutoff) for grades in ranked])
        return self._ideals[cutoff]

    def ndcg(self, orders: Mapping[str, Sequence[str]], cutoff: int) -> pd.Series:
        """The NDCG of each judged query's document ids, best first."""
        values = {}
        for (query_id, grades), ideal in zip(self._grades.items(), self.ideal_dcg(cutoff), strict=True):
            if query_id in orders:
                gains = np.array([grades.get(doc_id, 0) for doc_id in orders[query_id][:cutoff]])
                values[query_id] = dcg(gains, cutoff) / ideal if ideal else 0.0
        return pd.Series(values, dtype=float)

    @functools.cached_property
    def _shown_lengths(self) -> dict[str, np.ndarray]:
        """As far as a prompt shows each text. One that was not read counts as the mean of the others."""
        shown = {"lengths": np.zeros(0, np.int32), "query_tokens": np.zeros(0, np.int32)}
        uncut = self.passage_lengths, self.query_lengths
        for name, lengths, cut in zip(list(shown), uncut, (PASSAGE_CUT, QUERY_CUT), strict=True):
            if lengths is not None:
                lengths = lengths.clip(max=cut)
                shown[name] = np.where(lengths < 0, round(lengths[lengths >= 0].mean()), lengths)
        return shown

    def sampler(self, query: Query, errors: list[BaseException]) -> tuple[int, Struct]:
        return address_of(_take_query), _Lists(
            n=query.n,
            starts=self.starts,
            relevance=self.relevance,
            scores=self.scores,
            has_scores=self.has_scores,
            **self._shown_lengths,
            ideal_dcg=self.ideal_dcg(query.cutoff),
            kth_relevance=np.full(self.query_count, np.nan),
            above_kth=np.zeros(self.query_count, np.int64),
        )


@overload
def load_world(
    run: Source,
    qrels: None = None,
    corpus: Source | None = None,
    queries_file: Source | None = None,
    depth: int | None = None,
    name: str | None = None,
) -> Unlabelled: ...
@overload
def load_world(
    run: Source,
    qrels: Source,
    corpus: Source | None = None,
    queries_file: Source | None = None,
    depth: int | None = None,
    name: str | None = None,
) -> Collection: ...
@repeatable
def load_world(
    run: Source,
    qrels: Source | None = None,
    corpus: Source | None = None,
    queries_file: Source | None = None,
    depth: int | None = None,
    name: str | None = None,
) -> Collection | Unlabelled:
    """Load real queries for `simulate`, `compare` and the studies: a first stage's lists, and their relevance labels.

    Args:
        run: A TREC run or a file of candidates with text, a DataFrame, or nested dicts; docs/files.md lists the
            forms. The name of a recording that comes with duelrank, "flan-t5-large-dl19", gives its lists.
        qrels: The relevance labels, in any such form, or an `ir_datasets` id. With none, relevance is simulated.
        depth: How many of each query's candidates to read texts for. By default, all.
        name: What reports call this world. By default, the name of the run's file.

    `corpus` and `queries_file` are as for `read_candidates`. Where there are texts, a simulated prompt costs the
    tokens of its own query and passages.
    """
    name = name or (Path(run).name if is_path(run) else "the run")
    run = own_run(run) or run
    if qrels is None:
        return load_unlabelled(run, corpus, queries_file, depth, name)
    judged = read_qrels(qrels)
    frame, selves = read_judged_run(run, judged, corpus, queries_file, depth, name)
    world = Collection(frame, judged, name, selves)
    if not world.relevance.any() and frame.merge(judged, on=["query_id", "doc_id"]).empty:
        query_id = world.query_ids[0]
        ours, theirs = (list(rows.loc[rows["query_id"] == query_id, "doc_id"])[:2] for rows in (frame, judged))
        raise InputError(
            f"{name} and its qrels share queries but no document: "
            f"for query {query_id} the run has ids such as {ours}, the qrels such as {theirs}"
        )
    return world
