"""`duelrank advise`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options as o
from .formatting import with_format

if TYPE_CHECKING:
    from ..outputs.report import Reported


@with_format
def advise(
    n: o.DefaultN = None,
    k: o.K = 10,
    budget: Annotated[
        int | None,
        Option(parser=o.whole_number, metavar="INT", help="For each query. Default: 200 calls or 50,000 tokens."),
    ] = None,
    unit: o.Unit = "calls",
    judge: o.Judge = "like-flan-t5-xl",
    world: o.World = None,
    run: o.Run = None,
    qrels: o.Qrels = None,
    corpus: o.Corpus = None,
    queries_file: o.QueriesFile = None,
    max_rounds: Annotated[
        int | None, Option(parser=o.whole_number, metavar="INT", help="Most rounds of calls for each query.")
    ] = None,
    price: Annotated[float | None, Option(help="Of one call (or token, with --unit tokens), in any currency.")] = None,
    seconds_per_call: Annotated[float | None, Option(help="How long one call takes.")] = None,
    margin: Annotated[float, Option(help="How many NDCG points below the ceiling count as reaching it.")] = 1.0,
    min_gain: Annotated[float, Option(help="The least gain worth reranking for, in NDCG points.")] = 0.0,
    algorithms: Annotated[list[str] | None, Option(metavar="SPECS", help="Rankers to weigh beside ours.")] = None,
    oracles: Annotated[list[str] | None, Option(metavar="NAMES", help="Weigh only these. Default: all.")] = None,
    trials: Annotated[int, Option(parser=o.whole_number, metavar="INT", help="Fresh trials to report on.")] = 3_000,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Name the best algorithm, depth and oracle for a budget, or say not to rerank."""
    given = o.keywords(locals(), depth=n or 100)
    from ..experiments.advise import advise

    advice = advise(**given)
    print(advice.report)
    return advice
