"""Collecting a designed sample of a real judge's answers."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..corpora.lists import CandidateList
from ..oracles.llm.clock import Clock
from ..oracles.llm.designs import draw_sample
from ..oracles.llm.judgement import cells_of, table_of_cells
from ..oracles.llm.replay import Replay
from ..oracles.llm.serving import Service, StorePath
from ..oracles.llm.unanswered import warn_of
from ..support.errors import InputError
from ..support.limits import MAX_SEED, whole
from ..support.progress import progress
from .judging import check_lists, check_sizes, request_for
from .models import as_text_judge

MAX_CALLS = 10_000_000


def record(
    lists: Sequence[CandidateList],
    judge: Any = None,
    calls: int = 2000,
    design: str | Sequence[str] = "triples",
    seed: int = 0,
    store: StorePath = None,
    show_progress: bool = False,
) -> pd.DataFrame:
    """Ask a real judge a designed sample of prompts, in shuffled order, as data for `calibrate`.

    Args:
        calls: The most prompts in all, spread evenly over the queries.
        design: "pairs", "triples", "repeats:times=3" or "all-pairs:top=12", which ask each pair in both orders;
            "singles"; or "sets:size=3", in every rotation. A list of designs shares the calls.

    `lists` and `show_progress` are as for `rerank_lists`. `judge` and `store` are as for `rerank`.
    `seed` is as for `rank`.

    Returns:
        A table of judgements. A prompt with no usable reply has its reason in the column `unanswered`. The table's
            `attrs` hold `has_margins`, `tokens`, `cuts`, and `paid`: how many prompts were not yet in the store.
    """
    check_lists(lists, needs_text=not isinstance(judge, Replay))
    designs = [design] if isinstance(design, str) else design
    sizes = [len(each.passages) for each in lists]
    sample = draw_sample(sizes, designs, whole("calls", calls, 1, MAX_CALLS), whole("seed", seed, 0, MAX_SEED))
    requests = [request_for(lists[number], *call) for number, call in sample]
    judge = as_text_judge(judge, store is not None)
    check_sizes(judge, {len(shown) for _, (shown, _) in sample})
    if isinstance(judge, Replay) and any(request.replicate for request in requests):
        raise InputError("repeats need a live judge: a replay would only copy its first answer")
    with progress(total=len(requests), description="recording", unit="calls", show=show_progress) as bar:
        service = Service(lists, judge, store, bar, Clock())
        (judgements,) = service.run([lambda ask: list(ask(requests))])
    warn_of(service.tally.failures, "is marked in the table")
    cells = cells_of(zip((request.names for request in requests), judgements, strict=True))
    table = table_of_cells([cells], judge.has_margins)
    table.attrs.update(paid=service.paid, tokens=sum(judgement.tokens for judgement in judgements))
    table.attrs["cuts"] = {query_id: cut._asdict() for query_id, cut in service.cuts.items()}
    return table
