"""A judge that answers from a recording. It needs ids, and neither texts nor a model."""

import json
import os
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...corpora.judgements import answered_pairs, read_prompts
from ...corpora.tokens import estimate_tokens
from ...support.errors import JudgeError
from ..prompt import PASSAGE_CUT, QUERY_CUT, Lengths
from .judge import TextJudge
from .judgement import Judgement, Names, name_cells
from .store import Store, is_store

Source = str | os.PathLike[str] | pd.DataFrame


def load_prompts(source: Source, judge: int | None = None) -> pd.DataFrame:
    """Every row of a judgements file or table, or of a store's judge: the only one, or that of this number."""
    if isinstance(source, pd.DataFrame):
        return read_prompts(source)
    if not is_store(source):
        return read_prompts(os.fspath(source))
    with Store(source, reading=True) as store:
        return store.prompts(judge)


def load_judgements(source: Source) -> pd.DataFrame:
    """Only the pairs that the judge answered."""
    return answered_pairs(load_prompts(source))


def first_answers(prompts: Any) -> Any:
    """Each prompt once, with every column. Its first answer stands, and stands before a failure whenever that came."""
    prompts = prompts.assign(**{column: "" for column in ("shown", "scores", "unanswered") if column not in prompts})
    order = ["failed", *["time"] * ("time" in prompts)]
    prompts = prompts.assign(failed=prompts["unanswered"] != "").sort_values(order, kind="stable")
    return prompts.drop_duplicates(["query_id", "first", "second", "shown"])


class Replay:
    """A judge for `rerank_lists` that answers from saved judgements, by id. It needs neither texts nor a model.

    A prompt that was recorded more than once gives its first answer. One that is missing raises `JudgeError`.

    Args:
        source: A judgements file or DataFrame, or a store.
        tokens_of: The judge that was recorded, so that a budget in tokens ends where it did. It is asked nothing.
    """

    batches_queries = False

    def __init__(self, source: Source, tokens_of: TextJudge | None = None) -> None:
        self.tokens_of = tokens_of
        table = first_answers(load_prompts(source))
        self._source = "the recording" if isinstance(source, pd.DataFrame) else os.fspath(source)
        self.has_margins: bool = table.attrs["has_margins"]
        cells = {name: column.tolist() for name, column in table.items()}
        names = zip(cells["query_id"], cells["first"], cells["second"], cells["shown"], strict=True)
        self._rows: dict[tuple[str, ...], int] = dict(zip(names, range(len(table)), strict=True))
        self.sizes = {len(json.loads(shown)) if shown else 2 for shown in set(cells["shown"])}
        if tokens_of and self.sizes != {2}:  # a run can end on a kind of prompt that it could not afford, and never ask
            self.sizes |= tokens_of.sizes
        self._margins, self._scores, self._unanswered = cells["margin"], cells["scores"], cells["unanswered"]

    def lengths(self, query: str, passages: Sequence[str]) -> Lengths | None:
        """None for a list without texts. By default they are estimates for T5, cut as in the simulator."""
        if not all(isinstance(text, str) for text in (query, *passages)) or (passages and not any(passages)):
            return None
        if self.tokens_of:
            return self.tokens_of.lengths(query, passages)
        counts = estimate_tokens([query, *passages])
        return Lengths(counts[1:].clip(max=PASSAGE_CUT), min(int(counts[0]), QUERY_CUT))

    def judgement(self, names: Names) -> Judgement:
        if (row := self._rows.get(name_cells(names))) is None:
            shown = f"{names[1]} first and {names[2]} second" if len(names) == 3 else ", ".join(names[1:])
            raise JudgeError(f"{self._source} has no judgement for query {names[0]} with {shown}")
        scores, unanswered = self._scores[row] or None, self._unanswered[row] or None
        return Judgement(None if scores or unanswered else self._margins[row], 0, 0.0, scores, unanswered)
