"""`duelrank rerank`"""

import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options as o
from .formatting import with_format
from .judging import Judging, with_judging
from .reporting import open_output, report

if TYPE_CHECKING:
    import pandas as pd

    from ..api.reranking import Reranked
    from ..corpora.lists import CandidateList
    from ..outputs.report import Reported
    from ..sim.collection import Collection


@with_judging
@with_format
def rerank(
    judging: Judging,
    qrels: o.Qrels = None,
    learn_from: Annotated[
        Path | None,
        Option(metavar="QRELS", help="Learn the first stage's weight from these. No query uses its own labels."),
    ] = None,
    k: o.K = 10,
    budget: o.Budget = None,
    unit: o.Unit = "calls",
    max_rounds: Annotated[
        int | None, Option(parser=o.whole_number, metavar="INT", help="Most rounds of calls for each query.")
    ] = None,
    algorithm: o.Algorithm = "auto",
    oracle: o.Oracle = "auto",
    cutoff: o.Cutoff = None,
    seed: o.Seed = 0,
    as_published: o.AsPublished = False,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Rerank your candidates with a real judge, and write a TREC run."""
    from ..api.reranking import rerank_lists
    from ..corpora.trec import check_ids, write_run
    from ..outputs.folder import RUN_FILE
    from ..outputs.report import Report
    from ..sim.collection import load_world
    from ..support.limits import MAX_K, whole

    cutoff = whole("k", k, 1, MAX_K) if cutoff is None else whole("cutoff", cutoff, 1, MAX_K)
    lists = (replace(judging, replay=None) if unit == "tokens" else judging).lists()  # a replay then needs texts too
    for each in lists if out else ():
        check_ids([each.query_id, *each.doc_ids], judging.candidates)
    truth = qrels and load_world(lists, qrels, name=judging.candidates)
    judge = judging.judge()
    how = {"k": k, "budget": budget, "algorithm": algorithm, "oracle": oracle, "seed": seed}
    how |= {"as_published": as_published, "unit": unit, "max_rounds": max_rounds}
    how |= {"learn_from": learn_from} if learn_from else {}
    settings = {**judging.settings(lists, judge), **how, "qrels": qrels, "cutoff": cutoff}
    output = out and open_output(judging, out, "rerank", settings, overwrite)
    reranked = rerank_lists(lists, judge, **how, store=judging.store, show_progress=True)

    table = _results(reranked, truth, cutoff)
    calls = sum(ranking.calls for ranking in reranked.rankings)
    cost = {"calls": calls, "paid": reranked.paid, "tokens": sum(reranked.tokens), "seconds": reranked.seconds}
    cuts = {query_id: cut._asdict() for query_id, cut in reranked.cuts.items()}
    summary, files = _summary(table, truth, cutoff), {RUN_FILE: partial(write_run, reranked.run)}
    # Written before anything is printed, since the reader may have closed the pipe.
    lines = report(reranked.judgements, cuts, lists, cost, output, table, files, summary)
    ranking = reranked.rankings[0]
    print(
        *(_top_passages(lists[0], ranking.order[:k]) if len(lists) == 1 else []),
        f"{ranking.algorithm} with the {ranking.oracle} oracle, on {_queries(len(lists))}: "
        f"{table['calls'].mean():,.1f} calls and {table['rounds'].mean():,.1f} rounds a query",
        judging.cost(**cost),
        *(_quality(table, truth, cutoff) if truth else _left_out(lists)),
        *lines,
        f"Wrote {output.folder / RUN_FILE}" if output else "Pass --out DIR to write the run.",
        sep="\n",
    )
    return Report(summary, {"results": table})


def _results(reranked: "Reranked", truth: "Collection | None", cutoff: int) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame({"query_id": [each.query_id for each in reranked.lists]})
    for name in ("algorithm", "oracle", "calls", "rounds", "tokens"):
        table[name] = [getattr(ranking, name) for ranking in reranked.rankings]
    if truth:
        first_stage = {each.query_id: each.doc_ids for each in reranked.lists}
        for name, run in (("ndcg_first_stage", first_stage), ("ndcg", reranked.run)):
            table[name] = truth.ndcg(run, cutoff).reindex(list(run)).to_numpy()
    return table


def _summary(table: "pd.DataFrame", truth: "Collection | None", cutoff: int) -> str:
    """As Markdown. With qrels it is a comparison with the first stage."""
    from ..outputs.markdown import Table, escaped

    name, costs = f"{table['algorithm'].iloc[0]}, {table['oracle'].iloc[0]}", ["calls", "tokens", "rounds"]
    if not truth:
        row = [escaped(name), *(f"{table[cost].mean():,.1f}" for cost in costs)]
        caption = f"The mean cost of each of {_queries(len(table))}. With no qrels, quality was not measured."
        return f"# Reranking\n\n{Table(caption, ['System', *map(str.capitalize, costs)], [row])}"

    from ..experiments.compare.reranked import against_first_stage

    return against_first_stage(name, table.dropna(subset="ndcg"), cutoff, truth.left_out)


def _quality(table: "pd.DataFrame", truth: "Collection", cutoff: int) -> list[str]:
    from ..sim.stats import estimate

    judged = table.dropna(subset="ndcg")
    gain = estimate(judged["ndcg"] - judged["ndcg_first_stage"])
    interval = f" (95% interval over queries: {gain.low:+.4f} to {gain.high:+.4f})" if len(judged) > 1 else ""
    line = (
        f"NDCG@{cutoff} on {_queries(len(judged))}: first stage {judged['ndcg_first_stage'].mean():.4f}, "
        f"reranked {judged['ndcg'].mean():.4f}, gain {gain.mean:+.4f}{interval}"
    )
    return [line, truth.left_out] if truth.left_out else [line]


def _left_out(lists: "list[CandidateList]") -> list[str]:
    count = sum(each.retrieved_itself for each in lists)
    return [f"Left out the query itself from the candidates of {_queries(count)}, as BEIR does."] if count else []


def _top_passages(each: "CandidateList", order: list[int]) -> list[str]:
    def shown(text: str) -> str:
        return "".join(c for c in textwrap.shorten(text[:500], 100, placeholder=" ...") if c.isprintable())

    rows = [
        f"{at:3}  (was {was + 1:3})  {shown(f'{each.doc_ids[was]}: {each.passages[was]}')}"
        for at, was in enumerate(order, 1)
    ]
    return [shown(each.query or each.query_id), *rows, ""]


def _queries(count: int) -> str:
    return f"{count:,} {'query' if count == 1 else 'queries'}"
