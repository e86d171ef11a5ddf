"""Reranking texts with a real judge. The algorithms are the simulator's own: this only carries their questions."""

import asyncio
import hashlib
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import pandas as pd

from ..algorithms.plan import Plan
from ..algorithms.ranking import Ranking
from ..algorithms.registry import PAIRWISE
from ..corpora.lists import CandidateList
from ..oracles.llm.awaiting import LOOP
from ..oracles.llm.clock import Clock
from ..oracles.llm.judge import Cut
from ..oracles.llm.judgement import cells_of, table_of_cells
from ..oracles.llm.replay import Replay
from ..oracles.llm.serving import Ask, Service, StorePath
from ..oracles.llm.unanswered import Failure, warn_of
from ..support.errors import DuelrankError, InputError
from ..support.limits import MAX_SEED, whole
from ..support.progress import progress
from .judging import check_lists, check_sizes, rank_list, rehearse
from .models import as_text_judge
from .passages import read_passages, read_scores
from .plans import resolve_plan
from .weighing import labelled, reweighed


@dataclass(frozen=True)
class Reranked:
    """What reranking many lists gave, and cost."""

    lists: Sequence[CandidateList]
    rankings: list[Ranking]
    judgements: pd.DataFrame  # each distinct prompt, in the order asked
    paid: int  # prompts that reached the judge this time
    seconds: float
    unanswered: list[Failure]  # prompts that counted as ties
    cuts: dict[str, Cut]  # of each query whose texts the judge did not see whole

    def _repr_html_(self) -> str:
        from ..outputs.markdown import as_html, frame_table  # only a notebook needs it

        costs = {name: [getattr(ranking, name) for ranking in self.rankings] for name in ("calls", "rounds")}
        table = pd.DataFrame({"query_id": list(self.run), **costs, "tokens": self.tokens})
        return as_html(str(frame_table(table.assign(best=[", ".join(map(str, ids[:3])) for ids in self.run.values()]))))

    @property
    def tokens(self) -> list[int]:
        """Of each query's prompts, whenever they were paid for."""
        return [ranking.tokens or 0 for ranking in self.rankings]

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
    timed_out: bool = field(repr=False)  # the deadline cut it short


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
    unit: str = "calls",
    max_rounds: int | None = None,
    deadline: float | Clock | None = None,
) -> TextRanking:
    """As `rank`, over passages in first-stage order: texts, a dict or Series of them by id, or rows with a text.

    `judge` is what `llm_judge` returns or a name that it takes, or your own function (query, first, second) -> margin,
    which may be `async`. `store` is a SQLite file that keeps the judgements, so that no later call pays for them again.
    After `deadline` seconds it returns the best order so far. Answers that are then in flight still reach the store.
    """
    clock = deadline if isinstance(deadline, Clock) else Clock(deadline)
    if isinstance(judge, Replay):
        raise InputError("a recording knows ids and not texts: replay it with rerank_lists")
    texts, ids = read_passages(passages)
    if scores is not None:
        scores = read_scores(scores, passages, ids)
    # The store knows these texts by their digests, since the caller's ids may mean other texts in the next call.
    found = CandidateList(_name(query), query, [_name(text) for text in texts], texts, scores)
    called = {found.query_id: f"{query!r:.40}", **dict(zip(found.doc_ids[::-1], ids[::-1], strict=True))}
    plan = resolve_plan(algorithm, oracle, k, [budget], unit, seed, as_published, max_rounds)
    try:
        reranked = _rerank([found], [seed], judge, plan, store, False, clock)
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
        timed_out=clock.cut_short,
    )


async def arerank(
    query: str, passages: Any, judge: Any = None, *more: Any, deadline: float | None = None, **options: Any
) -> TextRanking:
    """`rerank`, without blocking the event loop, on which an `async` judge runs. Cancelling it stops the calls."""
    clock, context, loop = Clock(deadline), copy_context(), asyncio.get_running_loop()
    context.run(LOOP.set, loop)
    thread = ThreadPoolExecutor(1, "duelrank-rerank")  # the loop's own few threads could all be taken
    work = partial(rerank, query, passages, judge, *more, deadline=clock, **options)
    try:
        return await loop.run_in_executor(thread, context.run, work)
    finally:
        clock.stop.set()
        thread.shutdown(wait=False)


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
    unit: str = "calls",
    max_rounds: int | None = None,
    learn_from: Any = None,
) -> Reranked:
    """Rerank each list's `passages`, with `budget` calls or tokens for each. The judge may also be a `Replay`.

    A query's result depends on its id and the seed, and not on which other queries are run with it. The
    exception is `learn_from`: qrels for some of the queries, from which `bayes` and `mixed` learn how much weight the
    first stage deserves. No query is ranked with a weight that its own labels set.
    """
    plan = resolve_plan(algorithm, oracle, k, [budget], unit, seed, as_published, max_rounds)
    seeds = [query_seed(seed, each.query_id) for each in lists]
    truth = None if learn_from is None else labelled(lists, learn_from, plan)
    reranked = _rerank(lists, seeds, judge, plan, store, show_progress, Clock())
    warn_of(reranked.unanswered)
    return replace(reranked, rankings=reweighed(lists, reranked.rankings, truth, plan.k)) if truth else reranked


def query_seed(seed: int, query_id: str) -> int:
    """The seed that `rank` gets for one query of many. Recordings depend on this staying as it is."""
    text = f"{whole('seed', seed, 0, MAX_SEED)} {query_id}"
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:4])


def _rerank(
    lists: Sequence[CandidateList],
    seeds: Sequence[int],
    judge: Any,
    plan: Plan,
    store: StorePath,
    show_progress: bool,
    clock: Clock,
) -> Reranked:
    started = time.perf_counter()
    check_lists(lists, needs_text=not isinstance(judge, Replay))
    judge = as_text_judge(judge, store is not None)
    by_size = {len(each.passages): each for each in lists}
    plan = plan.beyond_pairs() if judge.sizes != {2} else plan
    pairwise = plan.algorithm.name in PAIRWISE
    if (pairwise or plan.algorithm.algorithm.adapts) and not show_progress:  # a rehearsal would show nothing new
        check_sizes(judge, {2} if pairwise else set())
        expected = dict.fromkeys(by_size, 0)
    else:
        expected = {n: rehearse(each, judge, plan) for n, each in by_size.items()}
    total = sum(expected[len(each.passages)] for each in lists)
    with progress(total=total, description="reranking", unit="calls", show=show_progress) as bar:

        def task(each: CandidateList, seed: int, ask: Ask) -> tuple[Ranking, list[Sequence[Any]]]:
            ranking, heard = rank_list(each, ask, judge, replace(plan, seed=seed))
            bar.total = max(bar.total + len(heard) - expected[len(each.passages)], bar.n)
            return ranking, cells_of(heard.items())

        service = Service(lists, judge, store, bar, clock)
        results = service.run([partial(task, each, seed) for each, seed in zip(lists, seeds, strict=True)])
    return Reranked(
        lists,
        [ranking for ranking, _ in results],
        table_of_cells([cells for _, cells in results], judge.has_margins),
        service.paid,
        time.perf_counter() - started,
        service.tally.failures,
        service.cuts,
    )


def _name(text: object) -> str:
    """An id for a text that came without one."""
    return hashlib.sha256(str(text).encode(errors="backslashreplace")).hexdigest()[:16]
