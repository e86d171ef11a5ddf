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
from .items import read_scores
from .judging import check_lists, check_sizes, rank_list, rehearse
from .models import as_text_judge
from .passages import read_passages
from .plans import resolve_plan
from .weighing import labelled, reweighed


@dataclass(frozen=True)
class Reranked:
    """What `rerank_lists` gave, and what it cost. It can be passed to `compare` as a run.

    Attributes:
        lists: The lists that were reranked.
        rankings: A `Ranking` for each, in the same order.
        judgements: Each distinct prompt and its reply, in the order asked.
        paid: How many prompts reached the judge this time, and were not answered from the store.
        seconds: How long it took.
        unanswered: The prompts that got no usable reply, and counted as ties.
        cuts: By query id, what was cut from texts that the judge did not see whole.
    """

    lists: Sequence[CandidateList]
    rankings: list[Ranking]
    judgements: pd.DataFrame
    paid: int
    seconds: float
    unanswered: list[Failure]
    cuts: dict[str, Cut]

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
    """What `rerank` returns: a `Ranking` whose `items` are the passages' texts, with four more attributes.

    Attributes:
        ids: The passages' own ids, best first. Passages without ids go by their positions.
        unanswered: The prompts that got no usable reply, and counted as ties.
        cut: What the judge did not see whole: whether the `query` was cut, and how many `passages`.
        timed_out: Whether the deadline cut the run short.
    """

    ids: list[Any] = field(repr=False)
    unanswered: list[Failure] = field(repr=False)
    cut: Cut = field(repr=False)
    timed_out: bool = field(repr=False)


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
    """Rerank one query's passages with a language model, or with your own judge of texts.

    Args:
        query: The query's text.
        passages: In first-stage order: a list of texts, a dict or Series from id to text, or a DataFrame or list of
            dicts with a text column.
        judge: What `llm_judge` returns, or a model's name for it; by default google/flan-t5-large. Or a function of
            `(query, first, second)`, which may be `async`, and returns a margin or whether the first is better.
        store: A SQLite file that keeps every answer, so that no later call pays for it again.
        deadline: After this many seconds, return the best order so far. Answers that are then in flight still
            reach the store.

    `k`, `budget`, `algorithm`, `oracle`, `seed`, `as_published`, `scores`, `unit` and `max_rounds` are as for `rank`.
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
    ranking = replace(reranked.rankings[0], given=texts)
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
    """`rerank`, without blocking the event loop, on which an `async` judge runs. Cancelling it stops the calls.

    `query`, `passages`, `judge` and `deadline` are as for `rerank`, which also gets any further arguments.
    """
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
    """Rerank many queries, and fill the judge's batches from all of them. The budget is for each query.

    Without `learn_from`, a query's result depends on its id and the seed, and not on which others are run with it.

    Args:
        lists: The queries and their passages, from `read_candidates`.
        show_progress: Show a progress bar.
        learn_from: Qrels for some of the queries, from which `bayes` and `mixed` learn how much weight the first
            stage deserves. No query is ranked with a weight that its own labels set.

    `judge` and `store` are as for `rerank`, and the judge may also be a `Replay`.
    `k`, `budget`, `algorithm`, `oracle`, `seed`, `as_published`, `unit` and `max_rounds` are as for `rank`.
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
