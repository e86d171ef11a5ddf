"""Reranking texts with a real judge. The algorithms are the simulator's own: this only carries their questions."""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..algorithms.plan import Plan
from ..algorithms.ranking import Ranking, follow
from ..corpora.lists import CandidateList
from ..oracles.judges.function import Batched
from ..oracles.judges.matrices import checked_scores
from ..oracles.llm.judge import Cut
from ..oracles.llm.judgement import Judgement, Names, Request, judgements_table
from ..oracles.llm.prompts import Prompt
from ..oracles.llm.replay import Replay
from ..oracles.llm.scheduler import Ask
from ..oracles.llm.serving import StorePath, advance, serve
from ..oracles.llm.unanswered import Failure, warn_of
from ..support.errors import DuelrankError, InputError
from ..support.limits import MAX_N, MAX_SEED, whole
from ..support.progress import progress
from .models import as_text_judge
from .passages import read_passages, read_scores
from .plans import resolve_plan


@dataclass(frozen=True)
class Reranked:
    """What reranking many lists gave, and cost."""

    lists: Sequence[CandidateList]
    rankings: list[Ranking]
    tokens: list[int]  # of each query's distinct prompts, whenever they were paid for
    judgements: pd.DataFrame  # each distinct prompt, in the order asked
    paid: int  # prompts that reached the judge this time
    seconds: float
    unanswered: list[Failure]  # prompts that counted as ties
    cuts: dict[str, Cut]  # of each query whose texts the judge did not see whole

    @property
    def run(self) -> dict[str, list[str]]:
        """Every candidate of each query, best first. Those past the reranked depth keep their places."""
        return {
            each.query_id: [each.doc_ids[number] for number in ranking.order] + each.doc_ids[len(ranking.order) :]
            for each, ranking in zip(self.lists, self.rankings, strict=True)
        }


@dataclass(frozen=True, kw_only=True)
class TextRanking(Ranking):
    ids: list[Any] = field(repr=False)  # the passages' own ids, best first
    unanswered: list[Failure] = field(repr=False)
    cut: Cut = field(repr=False)


def rerank(
    query: str,
    passages: Any,
    judge: Any = None,
    k: int = 10,
    budget: int | None = None,
    algorithm: str = "auto",
    oracle: str = "auto",
    seed: int = 0,
    as_published: bool = False,
    scores: Any = None,
    store: StorePath = None,
) -> TextRanking:
    """As `rank`, over passages in first-stage order: texts, a dict or Series of them by id, or rows with a text.

    `judge` is what `llm_judge` returns or a name that it takes, or your own function (query, first, second) -> margin.
    `store` is a SQLite file that keeps the judgements, so that no later call pays for them again.
    """
    if isinstance(judge, Replay):
        raise InputError("a recording knows ids and not texts: replay it with rerank_lists")
    texts, ids = read_passages(passages)
    if scores is not None:
        scores = read_scores(scores, passages, ids)
    # The store knows these texts by their digests, since the caller's ids may mean other texts in the next call.
    found = CandidateList(_name(query), query, [_name(text) for text in texts], texts, scores)
    called = {found.query_id: f"{query!r:.40}", **dict(zip(found.doc_ids[::-1], ids[::-1], strict=True))}
    plan = resolve_plan(algorithm, oracle, k, [budget], "calls", seed, as_published)
    try:
        reranked = _rerank([found], [seed], judge, plan, store, show_progress=False)
    except DuelrankError as error:
        error.args = (re.sub("[0-9a-f]{16}", lambda name: str(called.get(name[0], name[0])), str(error)),)
        raise
    (ranking,) = reranked.rankings
    unanswered = [
        Failure(f"{query!r:.40}", tuple(called[name] for name in each.doc_ids), each.reason)
        for each in reranked.unanswered
    ]
    warn_of(unanswered)
    return TextRanking(
        **{each.name: getattr(ranking, each.name) for each in fields(ranking)},
        ids=[ids[number] for number in ranking.order],
        unanswered=unanswered,
        cut=reranked.cuts.get(found.query_id, Cut()),
    )


def rerank_lists(
    lists: Sequence[CandidateList],
    judge: Any = None,
    k: int = 10,
    budget: int | None = None,
    algorithm: str = "auto",
    oracle: str = "auto",
    seed: int = 0,
    as_published: bool = False,
    store: StorePath = None,
    show_progress: bool = False,
) -> Reranked:
    """Rerank each list's `passages`, with `budget` calls for each. The judge may also be a `Replay`.

    A query's result depends on its id and the seed, and not on which other queries are run with it.
    """
    plan = resolve_plan(algorithm, oracle, k, [budget], "calls", seed, as_published)
    seeds = [query_seed(seed, each.query_id) for each in lists]
    reranked = _rerank(lists, seeds, judge, plan, store, show_progress)
    warn_of(reranked.unanswered)
    return reranked


def query_seed(seed: int, query_id: str) -> int:
    """The seed that `rank` gets for one query of many. Recordings depend on this staying as it is."""
    text = f"{whole('seed', seed, 0, MAX_SEED)} {query_id}"
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:4])


def check_lists(lists: Sequence[CandidateList], needs_text: bool) -> None:
    """Refuse now whatever would fail, or go wrong in silence, once calls were paid for."""
    for query_id, count in Counter(str(each.query_id) for each in lists).most_common(1):
        if count > 1:
            raise InputError(f"query {query_id} appears twice: give each list an id of its own")
    for each in lists:
        where, n = f"query {each.query_id}", len(each.passages)
        if len(each.doc_ids) < n:
            raise InputError(f"{where} has {n} passages, but {len(each.doc_ids)} ids")
        for name in map(str, [each.query_id, *each.doc_ids]):
            if not name.strip() or name.encode(errors="replace").decode() != name:
                raise InputError(f"{where}: the id {name!r} is empty or is not valid text")
        if needs_text and not (isinstance(each.query, str) and each.query.strip()):
            raise InputError(f"the query has no text ({where}): it is {each.query!r:.40}")
        texts: dict[str, str] = {}
        for doc_id, text in zip(map(str, each.doc_ids), each.passages, strict=False):
            if needs_text and not isinstance(text, str):
                raise InputError(f"passage {doc_id} has no text ({where}): it is {text!r:.40}")
            if texts.setdefault(doc_id, text) != text:
                raise InputError(f"document {doc_id} appears twice in {where}, with different texts")
        if each.scores is not None:
            try:
                checked_scores(each.scores[:n], n)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None


def request_for(each: CandidateList, first: int, second: int, replicate: int = 0) -> Request:
    names = (str(each.query_id), str(each.doc_ids[first]), str(each.doc_ids[second]))
    return Request(names, Prompt(each.query, each.passages[first], each.passages[second]), replicate)


def _rerank(
    lists: Sequence[CandidateList],
    seeds: Sequence[int],
    judge: Any,
    plan: Plan,
    store: StorePath,
    show_progress: bool,
) -> Reranked:
    started = time.perf_counter()
    check_lists(lists, needs_text=not isinstance(judge, Replay))
    # A rehearsal finds a bad plan before a model is loaded, and tells how many prompts to expect.
    expected = {n: _rehearse(n, plan) for n in {len(each.passages) for each in lists}}
    if not isinstance(judge, Replay):
        judge = as_text_judge(judge, needs_identity=store is not None)
    total = sum(expected[len(each.passages)] for each in lists)
    with progress(total=total, description="reranking", unit="calls", show=show_progress) as bar:

        def task(each: CandidateList, seed: int, ask: Ask) -> tuple[Ranking, dict[Names, Judgement]]:
            ranking, heard = _rank_list(each, ask, judge.has_margins, replace(plan, seed=seed))
            advance(bar, more=len(heard) - expected[len(each.passages)])
            return ranking, heard

        tasks = [partial(task, each, seed) for each, seed in zip(lists, seeds, strict=True)]
        served = serve(tasks, lists, judge, store, bar)
    results = served.results
    return Reranked(
        lists,
        [ranking for ranking, _ in results],
        [sum(judgement.tokens for judgement in heard.values()) for _, heard in results],
        judgements_table((row for _, heard in results for row in heard.items()), judge.has_margins),
        served.paid,
        time.perf_counter() - started,
        served.unanswered,
        served.cuts,
    )


def _rank_list(each: CandidateList, ask: Ask, has_margins: bool, plan: Plan) -> tuple[Ranking, dict[Names, Judgement]]:
    n = len(each.passages)
    heard: dict[Names, Judgement] = {}

    def margins(pairs: list[tuple[int, int]]) -> list[float]:
        requests = [request_for(each, *pair) for pair in pairs]
        if new := [request for request in dict.fromkeys(requests) if request.names not in heard]:
            heard.update(zip((request.names for request in new), ask(new), strict=True))
        return [heard[request.names].margin or 0.0 for request in requests]  # no answer is a tie

    scores = None if each.scores is None else checked_scores(each.scores[:n], n)
    return follow(plan, Batched(margins, has_margins, frozen=True), n, scores), heard


def _rehearse(n: int, plan: Plan) -> int:
    """The distinct prompts that this plan puts to a made-up judge, who partly agrees with the first stage."""
    strength = (np.random.default_rng(0).normal(size=n) - np.log1p(np.arange(n))).tolist()
    asked = set()

    def margins(pairs: list[tuple[int, int]]) -> list[float]:
        asked.update(pairs)
        return [strength[a] - strength[b] + 0.5 for a, b in pairs]

    follow(plan, Batched(margins, frozen=True), whole("n", n, 0, MAX_N))
    return len(asked)


def _name(text: object) -> str:
    """An id for a text that came without one."""
    return hashlib.sha256(str(text).encode(errors="backslashreplace")).hexdigest()[:16]
