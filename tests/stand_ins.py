"""Small files under the names that the manual's examples use, and a function in place of the model."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from duelrank.corpora.shipped import shipped_candidates, shipped_pairs

ROOT, RECORDING = Path(__file__).parents[1], "flan-t5-large-dl19"
RUN, QRELS = "{0.query_id} Q0 {0.doc_id} {0.rank} {0.score} run", "{0.query_id} 0 {0.doc_id} {0.relevance}"
BIAS = 0.5

# As with the mock server, the larger number in a passage makes it the better one.
JUDGE = f"""
import random
import re

def judge(query, *passages):
    scores = [float((re.findall(r"\\d+", text) or [len(text)])[0]) / 10 - 4.5 for text in passages]
    if len(scores) == 2:
        return scores[0] - scores[1] + {BIAS} + random.Random("".join(passages)).gauss(0, 0.3)
    return scores[0] if len(scores) == 1 else scores

judge.sizes = {{1, 2, 3, 4}}
"""


def write_stand_ins(folder):
    """The ids are those of six queries of the shipped recording. The grades and texts are made up."""
    rows, pairs, rng = shipped_candidates(RECORDING), shipped_pairs(RECORDING), np.random.default_rng(0)
    rows = rows[rows["query_id"].isin(rows["query_id"].unique()[:6])].astype({"query_id": str, "doc_id": str})
    rows = rows.assign(rank=rows.groupby("query_id").cumcount() + 1, query="query " + rows["query_id"])
    rows["relevance"] = (rows["pointwise"] / 2 + rng.normal(1, 1, len(rows))).round().clip(0, 3).astype(int)
    numbers = 40 + 10 * rows["relevance"] + rng.normal(0, 7, len(rows))
    rows["text"] = numbers.round().astype(int).astype(str) + " is in passage " + rows["doc_id"]
    stronger = rows.assign(score=rows["relevance"] + rng.normal(0, 1, len(rows)), rank=0)
    own = rows[rows["rank"] <= 20]
    top = own.loc[own["rank"] <= 8, ["query_id", "doc_id"]]
    for side in ("first", "second"):
        pairs = pairs.merge(top.rename(columns={"doc_id": side}))

    files = {
        "judge.py": JUDGE,
        "dl19.run dl20.run": _lines(rows, RUN),
        "dl19.e5.run": _lines(stronger, RUN),
        "dl19.qrels dl20.qrels": _lines(rows, QRELS),
        "dl19.jsonl": "\n".join(json.dumps(_hits(each)) for _, each in rows.groupby("query_id")),
        "bm25.run my.run": _lines(own, RUN),
        "my.qrels dev.qrels test.qrels": _lines(own, QRELS),
        "collection/corpus.jsonl": _texts(own, "doc_id", "text"),
        "collection/queries.jsonl": _texts(own, "query_id", "query"),
        "COLLECTION": _lines(own, "{0.doc_id}\t{0.text}"),
        "QUERIES": _lines(own[own["rank"] == 1], "{0.query_id}\t{0.query}"),
        "scores.tsv": own.assign(score=numbers / 10)[["query_id", "doc_id", "score"]].to_csv(sep="\t", index=False),
        "judgements.tsv": pairs.to_csv(sep="\t", index=False),
    }
    (folder / "collection").mkdir()
    for names, text in files.items():
        for name in names.split():
            (folder / name).write_text(text, encoding="utf-8")
    lists = [_hits(each.drop(columns="rank")) for _, each in stronger.groupby("query_id")]
    (folder / "dl19.splade.json.gz").write_bytes(gzip.compress(json.dumps(lists).encode()))
    shutil.copy(ROOT / "tests/formats/fit-2.json", folder / "fit.json")
    for name in ("examples", "recordings"):
        shutil.copytree(ROOT / name, folder / name)


def _lines(rows, form):
    return "".join(form.format(row) + "\n" for row in rows.itertuples())


def _texts(rows, key, text):
    return (
        rows.drop_duplicates(key)[[key, text]].set_axis(["_id", "text"], axis=1).to_json(orient="records", lines=True)
    )


def _hits(rows):
    hits = rows.sort_values("score", ascending=False)[["query_id", "doc_id", "text", "score"]]
    named = hits.set_axis(["qid", "docid", "content", "score"], axis=1)
    return {"query": rows["query"].iloc[0], "hits": named.to_dict("records")}


def terrier_names():
    import pyterrier as pt

    hits = pd.DataFrame({"qid": "1", "docno": ["a", "b"], "score": [2.0, 1.0], "rank": [0, 1], "text": ["10", "90"]})
    return {"bm25_with_text": pt.Transformer.from_df(hits), "topics": pd.DataFrame({"qid": ["1"], "query": ["query"]})}
