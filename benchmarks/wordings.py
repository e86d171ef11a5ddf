"""Shorter prompts about one passage: the table of docs/frontier.md, from recordings/live/wordings.parquet.

python -m benchmarks.wordings FOLDER [--record]

FOLDER is as for benchmarks.live. `--record` asks Flan-T5-large anew, which takes a quarter of an hour on two cores.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import duelrank
from duelrank.experiments.framework.wording import points
from duelrank.oracles.llm.prompts import SINGLE_TEMPLATE, Prompt
from duelrank.oracles.prompt import PASSAGE_CUT
from duelrank.outputs.markdown import table
from duelrank.sim.stats import estimate

from .live import RECORDINGS, read_lists
from .pages import DOCS, rewrite

ANSWERS = RECORDINGS / "wordings.parquet"
JUDGED_A_QUERY = 20
_START = "Passage: {passage}\nQuery: {query}\n"
# A template and a cut, by the name in the table. The first is what the others are set against.
WORDINGS = {
    "The default": (SINGLE_TEMPLATE, PASSAGE_CUT),
    "... without its last sentence": (_START + "Is the passage relevant to the query?", PASSAGE_CUT),
    "... with passages cut to 64": (SINGLE_TEMPLATE, 64),
    '... asking "Does the passage answer the query?"': (
        _START + "Does the passage answer the query? Answer 'yes' or 'no'",
        PASSAGE_CUT,
    ),
    'The passage, then "Is this relevant to ...?"': ('{passage}\nIs this relevant to "{query}"?', PASSAGE_CUT),
    'Query, passage, "Relevant?"': ("Query: {query}\nPassage: {passage}\nRelevant?", PASSAGE_CUT),
}


def sample(folder: Path) -> pd.DataFrame:
    """Judged candidates of DL19's BM25 lists, with their texts and grades."""
    (lists, qrels), random = read_lists(folder, "dl19.bm25"), np.random.default_rng(0)
    frames = []
    for each in sorted(lists, key=lambda each: each.query_id):
        rows = pd.DataFrame({"doc_id": each.doc_ids, "passage": each.passages})
        rows = rows.assign(query_id=each.query_id, query=each.query).iloc[random.permutation(len(rows))]
        frames.append(rows.merge(qrels).head(JUDGED_A_QUERY))
    return pd.concat(frames, ignore_index=True)


def ask(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    template, cut = WORDINGS[name]
    judge: Any = duelrank.llm_judge(single_template=template, passage_tokens=cut, precision="bf16")
    frames = []
    for query, own in rows.groupby("query"):
        tokens = map(len, judge.encode([Prompt(str(query), text) for text in own["passage"]]))
        ratings = judge.single_scores(query, own["passage"].tolist())
        frames.append(own.filter(["query_id", "doc_id"]).assign(wording=name, rating=ratings, tokens=list(tokens)))
    return pd.concat(frames)


def compare(answers: Any) -> str:
    """Queries whose sample has one grade have no correlation, and are left out."""
    graded = answers[answers.groupby("query_id")["relevance"].transform("nunique") > 1]
    found = graded.groupby(["wording", "query_id"]).apply(lambda own: own["rating"].corr(own["relevance"]))
    usual, lines = found[next(iter(WORDINGS))], []
    for name in WORDINGS:
        change, tokens = estimate(found[name] - usual), answers.loc[answers["wording"] == name, "tokens"].mean()
        cell = points(change.mean / 100, change.low / 100, change.high / 100) if lines else ""
        lines.append([name, f"{tokens:.0f}", f"{found[name].mean():.2f}", cell])
    return table(["Prompt", "Tokens", "Correlation", "Change"], lines)


def main(folder: Path, live: bool) -> None:
    rows = sample(folder)
    if live:
        pd.concat([ask(rows, name) for name in WORDINGS]).to_parquet(ANSWERS, index=False, compression="zstd")
    rewrite(DOCS / "frontier.md", {"wordings": compare(rows.merge(pd.read_parquet(ANSWERS)))})


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--record" in sys.argv) if len(sys.argv) > 1 else sys.exit(__doc__)
