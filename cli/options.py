"""Flags that several commands share. A parameter's name is its flag, and is the name that Python callers use."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from ..support.errors import InputError
from ..support.notation import parse_budgets as parse_budgets
from ..support.notation import parse_whole
from ..support.notation import split_specs as split_specs


def whole_number(text: str | int) -> int:
    try:
        return parse_whole(text)
    except InputError as error:
        raise BadParameter(str(error)) from None


Algorithm = Annotated[
    str,
    Option(metavar="SPEC", help="Such as mohajer or pac:m=5. auto is mixed, or bayes if the judge takes only pairs."),
]
Algorithms = Annotated[list[str] | None, Option(metavar="SPECS", help="Rankers, such as mohajer,pac:m=5.")]
Oracle = Annotated[
    str, Option(metavar="NAME", help="How a pair is shown: bidirectional, randomized, one-way or margin.")
]
Oracles = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="How pairs are shown: any of bidirectional, randomized, one-way and margin."),
]
Judge = Annotated[
    str | None,
    Option(
        metavar="SPEC",
        help="A preset, a fit, a file of judgements or scores, or flan-t5-large-dl19. "
        "Default: with --run, the range of real judges; otherwise like-flan-t5-xl.",
    ),
]
World = Annotated[str | None, Option(metavar="SPEC", help="Where simulated queries come from: trec-dl or gaussian.")]
Run = Annotated[Path | None, Option(metavar="FILE", help="A TREC run: your own candidate lists.")]
Qrels = Annotated[Path | None, Option(metavar="FILE", help="Relevance labels, as TREC or BEIR qrels.")]
Corpus = Annotated[
    Path | None, Option(metavar="PATH", help="The run's texts, whose lengths give prompts their tokens.")
]
QueriesFile = Annotated[Path | None, Option(metavar="FILE", help="The queries' texts, with --corpus.")]
N = Annotated[int, Option("--n", "-n", parser=whole_number, metavar="INT", help="Candidates in each list.")]
DefaultN = Annotated[
    int | None,
    Option(
        "--n",
        "-n",
        parser=whole_number,
        metavar="INT",
        help="Candidates in each list. Default: 100, or a recording's depth.",
    ),
]
K = Annotated[int, Option("--k", "-k", parser=whole_number, metavar="INT", help="How many of the best to find.")]
Cutoff = Annotated[int | None, Option(parser=whole_number, metavar="INT", help="NDCG's cutoff. Default: k.")]
Unit = Annotated[str, Option(metavar="NAME", help="What a budget counts: calls or tokens.")]
Budget = Annotated[int | None, Option(parser=whole_number, metavar="INT", help="Most calls or tokens for each query.")]
Budgets = Annotated[
    list[str] | None,
    Option(metavar="LIST", help="For each query, in --unit: 100,200 or 100:500:50 (500 included); none is no limit."),
]
Trials = Annotated[
    int | None,
    Option(
        parser=whole_number,
        metavar="INT",
        help="Simulated queries for each setting, by default 1e6, or 1,000 a query on a recording.",
    ),
]
Seed = Annotated[int, Option(parser=whole_number, metavar="INT", help="The same seed gives the same results.")]
AsPublished = Annotated[bool, Option("--as-published", help="Behave as the code of arXiv:2605.14236 does.")]
Threads = Annotated[int | None, Option(parser=whole_number, metavar="INT", help="Default: every core.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="A folder for the tables, the figures and report.html.")]
Format = Annotated[
    Literal["text", "markdown", "csv", "latex"],
    Option(help="Any but text prints just the tables, and all else on standard error."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace other results in --out.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]


def keywords(flags: Mapping[str, Any], depth: int | None = None) -> dict[str, Any]:
    """A command's flags, for the function behind it. One that was not given is left to that function's default.

    Texts are read for each query's first `depth` candidates.
    """
    from ..api.simulating import as_list, files_by_run
    from ..sim.collection import load_world

    given = {name: value for name, value in flags.items() if value is not None}
    given |= {name: split_specs(given[name]) for name in ("algorithms", "oracles") if name in given}
    files = {name: as_list(given.pop(name)) for name in ("run", "qrels", "corpus", "queries_file") if name in given}
    if files and "world" in given:
        raise InputError("give either --world or --run, not both")
    worlds = [
        load_world(**own, depth=depth) for own in files_by_run(files, [given.get("judge")], "--", needs_qrels=False)
    ]
    return given | ({"world": worlds if worlds[1:] else worlds[0]} if worlds else {})
