"""Collecting a designed sample of a real judge's answers."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..corpora.lists import CandidateList
from ..oracles.llm.designs import draw_sample
from ..oracles.llm.judgement import judgements_table
from ..oracles.llm.replay import Replay
from ..oracles.llm.serving import StorePath, serve
from ..oracles.llm.unanswered import warn_of
from ..support.errors import InputError
from ..support.limits import MAX_SEED, whole
from ..support.progress import progress
from .models import as_text_judge
from .reranking import check_lists, request_for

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
    """A judgements table of at most `calls` prompts in all, asked in shuffled order.

    design: `pairs`, `triples`, `repeats:times=3` or `all-pairs:top=12`, each in both orders; or several, which share
    the calls. The table's `attrs` hold `has_margins`, `tokens`, `cuts`, and `paid`: the prompts that were not yet in
    the store. A prompt that got no usable reply has no margin, and its reason in the column `unanswered`.
    """
    check_lists(lists, needs_text=not isinstance(judge, Replay))
    designs = [design] if isinstance(design, str) else design
    sizes = [len(each.passages) for each in lists]
    sample = draw_sample(sizes, designs, whole("calls", calls, 1, MAX_CALLS), whole("seed", seed, 0, MAX_SEED))
    requests = [request_for(lists[number], *call) for number, call in sample]
    if not isinstance(judge, Replay):
        judge = as_text_judge(judge, needs_identity=store is not None)
    elif any(request.replicate for request in requests):
        raise InputError("repeats need a live judge: a replay would only copy its first answer")
    with progress(total=len(requests), description="recording", unit="calls", show=show_progress) as bar:
        served = serve([lambda ask: ask(requests)], lists, judge, store, bar)
    (judgements,) = served.results
    warn_of(served.unanswered, "is marked in the table")
    table = judgements_table(zip((request.names for request in requests), judgements, strict=True), judge.has_margins)
    table.attrs.update(paid=served.paid, tokens=sum(judgement.tokens for judgement in judgements))
    table.attrs["cuts"] = {query_id: cut._asdict() for query_id, cut in served.cuts.items()}
    return table
