"""Reading users' files, beside pandas.read_csv, which neither sorts nor checks them."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.judgements import read_judgements
from duelrank.corpora.trec import read_qrels, read_run

from .timing import best_times, row


def _run_frame(queries: int, depth: int, rng: np.random.Generator) -> pd.DataFrame:
    """Like BM25 on MS MARCO: ids below nine million, and four decimals, so that scores tie."""
    documents = np.concatenate([rng.choice(8_800_000, depth, replace=False) for _ in range(queries)])
    scores = -np.sort(-rng.gamma(9, 1, (queries, depth))).round(4).ravel()
    query_ids = np.repeat(rng.choice(1_200_000, queries, replace=False), depth)
    ranks = np.tile(np.arange(1, depth + 1), queries)
    return pd.DataFrame({"q": query_ids, "i": "Q0", "d": documents, "rank": ranks, "score": scores, "tag": "bm25"})


def _row(case: str, ours: Callable[[], object], peer: Callable[[], object], name: str) -> dict[str, Any]:
    seconds, peer_seconds = best_times(ours, peer, repeats=2)
    return row(case, seconds, name, peer_seconds)


def run(quick: bool) -> list[dict[str, Any]]:
    rng = np.random.default_rng(0)
    queries = 200 if quick else 7000
    ranked = _run_frame(queries, 1000, rng)
    labels = ranked.iloc[::7].assign(grade=lambda rows: rng.integers(0, 4, len(rows)))
    prompts = labels.assign(query_id=labels["q"], first=labels["d"], second=labels["d"] + 1, margin=labels["score"])
    cases = [
        (f"read a run, {queries:,} queries x 1,000", read_run, ranked, " ", [0, 2]),
        ("read the same run, lines shuffled", read_run, ranked.sample(frac=1, random_state=0), " ", [0, 2]),
        ("read a run, 50 queries x 1,000", read_run, ranked.head(50_000), " ", [0, 2]),
        (f"read qrels, {len(labels):,} lines", read_qrels, labels.filter(["q", "i", "d", "grade"]), " ", [0, 2]),
        (f"read judgements, {len(prompts):,} lines", read_judgements, prompts.iloc[:, -4:], "\t", [0, 1, 2]),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.txt"
        for case, read, frame, separator, ids in cases:
            has_header = read is read_judgements
            frame.to_csv(path, sep=separator, header=has_header, index=False)
            options: Any = {"sep": separator, "header": 0 if has_header else None, "dtype": dict.fromkeys(ids, str)}
            peer = partial(pd.read_csv, path, **options)
            rows.append(_row(case, partial(read, path), peer, "pandas.read_csv, ids as strings"))

        parquet = Path(folder) / "run.parquet"
        ranked.rename(columns={"q": "qid", "d": "docno"}).astype({"qid": str, "docno": str}).to_parquet(parquet)
        peer = partial(pd.read_parquet, parquet)
        rows.append(_row("read the first run as Parquet", partial(read_run, parquet), peer, "pandas.read_parquet"))

    return [*rows, passages(queries // 10)]


def passages(thousands: int, words: str = "some words ") -> dict[str, Any]:
    """In processor time, since pandas reads a large file on several cores."""
    ranked = _run_frame(thousands, 1000, np.random.default_rng(0))
    few, documents = ranked.head(10_000), set(ranked["d"])
    with tempfile.TemporaryDirectory() as folder:
        path, corpus, topics = (Path(folder) / name for name in ("run.txt", "collection.tsv", "queries.tsv"))
        few.to_csv(path, sep=" ", header=False, index=False)
        topics.write_text("".join(f"{query_id}\twhat is a duel\n" for query_id in set(few["q"])))
        corpus.write_text("".join(f"{doc_id}\t{words * 30}{doc_id}\n" for doc_id in documents), encoding="utf-8")
        ours = partial(read_candidates, path, corpus, topics, depth=100)
        seconds, peer = best_times(ours, partial(pd.read_csv, corpus, sep="\t", header=None), timer=process_time)
    return row(f"find 1,000 passages among {len(documents):,}", seconds, "pandas.read_csv", peer, "processor time")
