"""`duelrank study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from . import options as o
from .formatting import with_format

if TYPE_CHECKING:
    from ..outputs.report import Reported


@with_format
def study(
    name: Annotated[str, Argument(metavar="NAME", help="warmup, reciprocity, pac-m, paper, validate or frontier.")],
    judge: o.Judge = None,
    world: o.World = None,
    run: Annotated[list[Path] | None, Option(metavar="FILE", help="A TREC run. `paper` takes several.")] = None,
    qrels: Annotated[list[Path] | None, Option(metavar="FILE", help="The relevance labels of each run.")] = None,
    corpus: Annotated[
        list[Path] | None, Option(metavar="PATH", help="The runs' texts, whose lengths give prompts their tokens.")
    ] = None,
    queries_file: Annotated[list[Path] | None, Option(metavar="FILE", help="The queries' texts.")] = None,
    n: o.DefaultN = None,
    k: o.K = 10,
    unit: o.Unit = "calls",
    trials: Annotated[
        int | None, Option(parser=o.whole_number, metavar="INT", help="More buys precision. Default: the study's.")
    ] = None,
    seed: o.Seed = 0,
    algorithms: Annotated[list[str] | None, Option(metavar="SPECS", help="Rankers to add to the study's own.")] = None,
    judgements: Annotated[Path | None, Option(metavar="FILE", help="A real judge's recorded answers.")] = None,
    options: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="The study's own options, such as ns=20,50,100.")
    ] = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Run a study and print its report. --out keeps its tables and figures too."""
    flags = dict(locals())
    from ..experiments import studies
    from ..support.specs import known

    declared = studies.load_study(name)
    own: dict[str, Any] = {}
    for key, _, value in (item.partition("=") for item in options or []):
        key = key.strip().replace("-", "_")
        own[known(f"setting of {name}", declared.aliases.get(key, key), declared.options)] = value
    if run and not qrels and judgements and "ranks" in declared.options:  # a run alone gives distances in rank
        own["ranks"] = flags.pop("run")
    result = studies.study(**o.keywords(flags | {"options": None}), **own)
    print(result.report)
    return result
