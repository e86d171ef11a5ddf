"""duelrank as a stage of a PyTerrier pipeline."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .api.models import as_text_judge
from .api.reranking import Reranked, rerank_lists
from .corpora.lists import CandidateList
from .corpora.ordering import contradiction, settle
from .oracles.llm.replay import Replay
from .oracles.llm.serving import StorePath
from .support.errors import InputError, import_extra
from .support.limits import MAX_N, whole

if TYPE_CHECKING:
    import pyterrier as pt
else:
    pt = import_extra("pyterrier", "ir")


class Reranker(pt.Transformer):
    """A PyTerrier stage that reranks each query's best-scored rows, and keeps every row and column.

    Args:
        n: How many rows of each query to rerank. The others keep their places.
        text_field: The column that holds the passages' texts.
        verbose: Show a progress bar.

    `judge` and `store` are as for `rerank`, and the judge may also be a `Replay`.
    `k`, `budget`, `algorithm`, `oracle`, `seed`, `as_published`, `unit` and `max_rounds` are as for `rank`.

    Attributes:
        last (Reranked | None): The cost and the judgements of the latest call.
    """

    def __init__(
        self,
        judge: Any = None,
        n: int = 100,
        k: int = 10,
        budget: int | None = None,
        algorithm: str = "auto",
        oracle: str = "auto",
        seed: int = 0,
        as_published: bool = False,
        store: StorePath = None,
        text_field: str = "text",
        verbose: bool = False,
        unit: str = "calls",
        max_rounds: int | None = None,
    ) -> None:
        self.judge = as_text_judge(judge, store is not None)
        self.n, self.k, self.budget, self.algorithm, self.oracle = n, k, budget, algorithm, oracle
        self.seed, self.as_published, self.store = seed, as_published, store
        self.text_field, self.verbose, self.unit, self.max_rounds = text_field, verbose, unit, max_rounds
        self.last: Reranked | None = None

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        needs_text = not isinstance(self.judge, Replay) or self.unit == "tokens"
        pt.validate.result_frame(inp, extra_columns=["query", self.text_field] if needs_text else [], context=self)
        for name in ("qid", "docno"):
            if inp[name].isna().to_numpy().any():
                raise InputError(f"a row has no {name}")
        frame = _in_first_stage_order(inp)
        groups = list(frame.groupby("qid", sort=False, dropna=False, observed=True).indices.values())
        lists = [self._candidates(frame.iloc[rows], needs_text) for rows in groups]
        if not lists:
            return frame.assign(score=np.empty(0), rank=np.empty(0, int))
        settings = (self.k, self.budget, self.algorithm, self.oracle, self.seed, self.as_published)
        self.last = rerank_lists(lists, self.judge, *settings, self.store, self.verbose, self.unit, self.max_rounds)
        for rows, ranking in zip(groups, self.last.rankings, strict=True):
            rows[: len(ranking.order)] = rows[ranking.order]
        return (
            frame.iloc[np.concatenate(groups)]
            .reset_index(drop=True)
            .assign(
                score=np.concatenate([np.arange(len(rows), 0, -1.0) for rows in groups]),
                rank=np.concatenate([np.arange(len(rows)) + pt.model.FIRST_RANK for rows in groups]),
            )
        )

    def _candidates(self, rows: pd.DataFrame, needs_text: bool) -> CandidateList:
        query_id, doc_ids = str(rows["qid"].iloc[0]), rows["docno"].astype(str).tolist()
        if len(set(doc_ids)) < len(doc_ids):
            raise InputError(f"document {pd.Series(doc_ids).mode()[0]} appears twice in query {query_id}")
        if needs_text and len(rows["query"].unique()) > 1:
            raise InputError(f"query {query_id} has several texts: give each query a qid of its own")
        n = min(whole("n", self.n, 1, MAX_N), len(rows))
        query, passages = (rows["query"].iloc[0], rows[self.text_field].tolist()[:n]) if needs_text else ("", [""] * n)
        return CandidateList(query_id, query, doc_ids, passages, rows["score"].tolist() if "score" in rows else None)

    def __repr__(self) -> str:
        return f"Reranker({self.algorithm}, budget={self.budget})"


def _in_first_stage_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Queries as they first appear; within each by score, then rank, then as listed."""
    queries = pd.factorize(frame["qid"])[0]
    if "score" in frame and "rank" in frame and len(frame):
        scores, ranks = frame["score"].to_numpy(float), frame["rank"].to_numpy(float)
        contradicted = contradiction(queries, scores, ranks, np.lexsort([-scores, queries]))
        if contradicted and settle(queries, scores, ranks, InputError) == "distances":
            frame = frame.assign(score=-scores)
    keys = [sign * frame[name].to_numpy(float) for name, sign in (("rank", 1), ("score", -1)) if name in frame]
    return frame.iloc[np.lexsort([*keys, queries])].reset_index(drop=True)
