"""Flan-T5, live: the tables and the figure of docs/frontier.md, replayed from recordings/live/.

python -m benchmarks.live FOLDER [--record]

FOLDER holds trec-dl/ with dl19 and dl20 (.run, .jsonl, .splade.json.gz and .qrels), and beir/ with scifact.run and
scifact/. A replay fetches the model's tokenizer, to count tokens. `--record` asks the model itself, which takes hours
on a CPU, and writes the recordings anew.
"""

import functools
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import duelrank
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.lists import CandidateList
from duelrank.corpora.trec import read_qrels
from duelrank.experiments.framework.wording import points
from duelrank.outputs.markdown import table
from duelrank.sim.stats import estimate

from .live_figure import TITLES, draw
from .pages import DOCS, rewrite

RECORDINGS = DOCS.parent / "recordings" / "live"
SCIFACT_QUERIES = 100
GROUPS = {"dl19.bm25": "BM25", "dl20.bm25": "BM25", "dl19.splade": "SPLADE", "dl20.splade": "SPLADE"}
GROUPS["scifact"] = "SciFact"
MODELS = ("large", "base")
FUSED = "pointwise:prior=0.2"
# By the tokens that each takes.
CASCADES = {
    3_000: "cascade:depth=15,best=5",
    6_000: "cascade:depth=30,best=10",
    13_000: "cascade:depth=70",
    17_000: "cascade",
    25_000: "cascade:best=50",
}
_SMALL = [1_000, 2_000, 3_000]
_WEAK = {
    "mixed": [*_SMALL, 4_000, 6_000, 8_000, 10_000, 13_000, 17_000, 25_000, None],
    FUSED: [*_SMALL, 4_000, 6_000, 8_000, 10_000, None],
} | {spec: [None] for spec in CASCADES.values()}
_TO_13K = [500, *_SMALL, 6_000, 10_000, 13_000]
_STRONG = {"mixed": [*_TO_13K, 17_000, 25_000], FUSED: [500, *_SMALL]}
NO_SETS = "mixed:sets=false"
# For each model and set of lists: an algorithm, and the budgets in tokens at which it is stopped.
RUNS: dict[tuple[str, str], Mapping[str, Sequence[int | None]]] = {
    ("large", "dl19.bm25"): _WEAK | {"pointwise": [None], "setwise": [None], NO_SETS: [13_000]},
    ("large", "dl20.bm25"): _WEAK,
    **{("large", f"{year}.splade"): _STRONG | {"mixed": [*_STRONG["mixed"], None]} for year in ("dl19", "dl20")},
    ("large", "scifact"): _STRONG,
    **{("base", name): {"mixed": _TO_13K} for name in GROUPS},
}
LEARNT = "mixed, learning"  # with `learn_from`, which changes no prompt
PUBLISHED_DL19 = {"pointwise": 65.4, "setwise": 67.0}  # Zhuang et al. (2024)


def read_lists(folder: Path, name: str) -> tuple[list[CandidateList], pd.DataFrame]:
    """The judged queries' lists, and their qrels."""
    if name == "scifact":
        qrels = read_qrels(folder / "beir/scifact/qrels/test.tsv")
        lists = read_candidates(folder / "beir/scifact.run", corpus=folder / "beir/scifact", depth=100)
    else:
        year, stage = name.split(".")
        qrels = read_qrels(folder / f"trec-dl/{year}.qrels")
        lists = read_candidates(
            folder / f"trec-dl/{year}.{'jsonl' if stage == 'bm25' else 'splade.json.gz'}", depth=100
        )
        if stage == "bm25":  # the run orders ties as trec_eval does
            texts = {doc: text for each in lists for doc, text in zip(each.doc_ids, each.passages, strict=True)}
            queries = {each.query_id: each.query for each in lists}
            lists = [
                replace(each, query=queries[each.query_id], doc_ids=ids, passages=[texts[doc] for doc in ids])
                for each in read_candidates(folder / f"trec-dl/{year}.run", depth=100, needs_text=False)
                if each.query_id in queries and (ids := each.doc_ids[:100])
            ]
    judged = set(qrels["query_id"])
    return [each for each in lists if each.query_id in judged][:SCIFACT_QUERIES], qrels


def recording(model: str, name: str) -> Path:
    return RECORDINGS / f"{name}{'' if model == MODELS[0] else '.' + model}.parquet"


def record(folder: Path, model: str, name: str, judge: Any, store: Path | None) -> None:
    lists, _ = read_lists(folder, name)
    asked = [
        duelrank.rerank_lists(lists, judge, algorithm=spec, budget=budgets[-1], unit="tokens", store=store).judgements
        for spec, budgets in RUNS[model, name].items()
    ]
    answers = (
        pd.concat(asked, ignore_index=True).drop(columns="time", errors="ignore").fillna({"shown": "", "scores": ""})
    )
    answers = answers.drop_duplicates(["query_id", "first", "second", "shown"])
    answers.to_parquet(recording(model, name), index=False, compression="zstd", compression_level=19)


class _Counter:
    """Counts each list's tokens once."""

    def __init__(self, judge: Any) -> None:
        self.sizes, self._lengths = judge.sizes, functools.cache(judge.lengths)

    def lengths(self, query: str, passages: Sequence[str]) -> Any:
        return self._lengths(query, tuple(passages))


def replay(folder: Path, judge: Any) -> pd.DataFrame:
    """A row for each query, algorithm and budget."""
    frames, counter = [], _Counter(judge)
    for (model, name), runs in RUNS.items():
        lists, qrels = read_lists(folder, name)
        world, answers = duelrank.load_world(lists, qrels), duelrank.Replay(recording(model, name), counter)
        first_stage = world.ndcg({each.query_id: each.doc_ids for each in lists}, 10)
        plans = [(spec, budget, {"algorithm": spec}) for spec, budgets in runs.items() for budget in budgets]
        for spec, budget, how in [*plans, (LEARNT, 13_000, {"algorithm": "mixed", "learn_from": qrels})]:
            ranked = duelrank.rerank_lists(lists, answers, budget=budget, unit="tokens", **how)
            costs = {"tokens": ranked.tokens, "rounds": [each.rounds for each in ranked.rankings]}
            frame = pd.DataFrame(costs, list(ranked.run)).assign(model=model, group=GROUPS[name], lists=name)
            frame = frame.assign(ndcg=100 * world.ndcg(ranked.run, 10), first_stage=100 * first_stage)
            frames.append(frame.assign(algorithm=spec, budget=budget or 0))
    rows: Any = pd.concat(frames).rename_axis("query_id").reset_index()
    # Each year counts the same, as in the published means.
    return rows.assign(weight=1 / rows.groupby("lists")["query_id"].transform("nunique"))


def summarise(rows: Any) -> pd.DataFrame:
    found = []
    for (model, group, spec, budget), own in rows.groupby(["model", "group", "algorithm", "budget"], sort=False):
        means = {name: estimate(own[name], own["weight"]).mean for name in ("ndcg", "first_stage", "tokens", "rounds")}
        gain = estimate(own["ndcg"] - own["first_stage"], own["weight"])
        years = " / ".join(f"{mean:.1f}" for mean in own.groupby("lists")["ndcg"].mean())
        found.append(means | {"group": group, "algorithm": spec, "budget": budget, "years": years})
        found[-1] |= {"model": model, "gain": gain.mean, "low": gain.low, "high": gain.high}
    return pd.DataFrame(found)


def _run(rows: Any, spec: str, budget: int) -> Any:
    return rows.query(f"model == 'large' and group == 'BM25' and algorithm == {spec!r} and budget == {budget}")


def _against(ours: Any, theirs: Any) -> str:
    if theirs.empty:
        return ""
    lead = estimate(ours["ndcg"].to_numpy() - theirs["ndcg"].to_numpy(), ours["weight"])
    return points(lead.mean / 100, lead.low / 100, lead.high / 100, digits=1)


def weak(rows: Any, summary: Any) -> str:
    lines = []
    for budget in (3_000, 6_000, 10_000, 13_000, 17_000, 25_000, 0):
        (found,), ours = _run(summary, "mixed", budget).itertuples(), _run(rows, "mixed", budget)
        fused = _run(rows, FUSED, budget if budget < 13_000 else 0)
        cascade = _run(rows, CASCADES.get(budget or max(CASCADES), ""), 0)
        spent = f"{budget:,}" if budget else f"No limit: {found.tokens:,.0f}"
        cells = [spent, f"{found.rounds:.1f}", found.years, f"{found.ndcg:.1f}"]
        lines.append([*cells, _against(ours, fused), _against(ours, cascade)])
    return table(["Tokens", "Rounds", "DL19 / DL20", "Mean", "Less yes or no", "Less `cascade`"], lines)


def gains(summary: Any, columns: Sequence[tuple[str, str]], budgets: Sequence[int]) -> str:
    """Over the first stage, with a column for each model and group."""
    found = summary.set_index(["model", "group", "algorithm", "budget"])
    rows = {f"{budget:,}" if budget else "No limit": ("mixed", budget) for budget in budgets}
    rows["13,000, with labels"] = LEARNT, 13_000

    def cell(*run: Any) -> str:
        return points(*found.loc[run, ["gain", "low", "high"]] / 100, digits=1) if run in found.index else "Not run"

    lines = [[name, *(cell(*each, *run) for each in columns)] for name, run in rows.items()]
    header = [f"{group} ({found.loc[(model, group, LEARNT, 13_000), 'first_stage']:.1f})" for model, group in columns]
    return table(["Tokens", *header], lines)


def without_sets(rows: Any) -> str:
    ours = _run(rows, "mixed", 13_000).query("lists == 'dl19.bm25'")
    return f"There, at 13,000 tokens, `mixed` leads `{NO_SETS}` by {_against(ours, _run(rows, NO_SETS, 13_000))}."


def rivals(summary: Any) -> str:
    ours = {spec: _run(summary, spec, 0).iloc[0] for spec in PUBLISHED_DL19}
    parts = [
        f"`{spec}` scores {found['ndcg']:.1f} in {found['tokens']:,.0f} tokens (published: {PUBLISHED_DL19[spec]:.1f})"
        for spec, found in ours.items()
    ]
    return f"On DL19, our {', and our '.join(parts)}."


def main(folder: Path, live: bool) -> None:
    judges = {model: duelrank.llm_judge(f"google/flan-t5-{model}", precision="bf16") for model in MODELS}
    for model, name in RUNS if live else ():
        record(folder, model, name, judges[model], Path("judgements.sqlite"))
    rows = replay(folder, judges["large"])  # the two have one tokenizer
    summary = summarise(rows)
    blocks = {
        "weak": weak(rows, summary),
        "rivals": f"{rivals(summary)}\n{without_sets(rows)}",
        "strong": gains(
            summary, [("large", "SPLADE"), ("large", "SciFact")], [500, 1_000, 3_000, 6_000, 13_000, 25_000, 0]
        ),
        "base": gains(summary, [("base", group) for group in TITLES], [1_000, 3_000, 13_000]),
    }
    rewrite(DOCS / "frontier.md", blocks)
    draw(summary, DOCS / "figures" / "frontier.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--record" in sys.argv) if len(sys.argv) > 1 else sys.exit(__doc__)
