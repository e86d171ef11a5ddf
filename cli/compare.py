"""`duelrank compare`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from . import options as o
from .formatting import with_format

if TYPE_CHECKING:
    from ..outputs.report import Reported


@with_format
def compare(
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Runs to compare, or folders that rerank wrote.")
    ] = None,
    qrels: o.Qrels = None,
    algorithms: o.Algorithms = None,
    names: Annotated[
        list[str] | None, Option(metavar="NAME...", help="A name for each run, and then for each algorithm.")
    ] = None,
    oracles: o.Oracles = None,
    judge: Annotated[
        str | None,
        Option(metavar="SPEC", help="As for simulate, such as flan-t5-large-dl19. The default is the same."),
    ] = None,
    world: o.World = None,
    run: o.Run = None,
    corpus: o.Corpus = None,
    queries_file: o.QueriesFile = None,
    n: o.DefaultN = None,
    k: o.K = 10,
    cutoff: o.Cutoff = None,
    budgets: o.Budgets = None,
    unit: o.Unit = "calls",
    target: Annotated[
        float | None, Option(metavar="NDCG", help="Find what it costs to reach this, such as 0.6.")
    ] = None,
    missing: Annotated[
        Literal["zero", "skip"], Option(help="A query that a run lacks scores zero for it, or is skipped for all.")
    ] = "zero",
    trials: Annotated[
        int | None, Option(parser=o.whole_number, metavar="INT", help="Of each algorithm. Default: 10,000.")
    ] = None,
    seed: o.Seed = 0,
    as_published: o.AsPublished = False,
    threads: o.Threads = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Compare runs or algorithms by NDCG and cost, with paired tests.

    Runs need --qrels. Algorithms take a judge and lists as in simulate, and with no --budgets run to their end.
    """
    flags = dict(locals()) | {"budgets": o.parse_budgets(budgets) if budgets else None}
    from ..experiments.compare import compare

    if names and not names[1:] and len(runs or []) + len(o.split_specs(algorithms)) > 1:
        flags["names"] = [name.strip() for name in names[0].split(",")]
    # The qrels go with the files of a world, if there are any. Otherwise they are for the runs, or a recording.
    is_for_world = run or corpus or queries_file
    given = o.keywords(flags | {"qrels": qrels if is_for_world else None}, depth=n or 100)
    comparison = compare(**given, qrels=None if is_for_world else qrels)
    print(comparison.report)
    return comparison
