"""`duelrank advise`."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..support.errors import InputError
from . import options as o
from .formatting import with_format
from .judging import Judging

if TYPE_CHECKING:
    from ..outputs.report import Reported


_OWN = ("candidates", "corpus", "queries_file", "n", "replay")  # of Judging's flags, those that go by others here


def _with_real_judge(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command the flags that name a real judge. Its first parameter gets those that were set."""
    shared = [flag for flag in inspect.signature(Judging).parameters.values() if flag.name not in _OWN]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        given = {flag.name: value for flag in shared if (value := values.pop(flag.name)) != flag.default}
        command(given, **values)

    flags = [*list(inspect.signature(command).parameters.values())[1:], *shared]
    run.__signature__ = inspect.Signature(flags)  # pyright: ignore[reportAttributeAccessIssue]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


@_with_real_judge
@with_format
def advise(
    real: dict[str, Any],
    n: o.DefaultN = None,
    k: o.K = 10,
    budget: Annotated[
        int | None,
        Option(parser=o.whole_number, metavar="INT", help="For each query. Default: 200 calls or 50,000 tokens."),
    ] = None,
    unit: o.Unit = "calls",
    judge: o.Judge = None,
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
    tolerance: Annotated[
        float, Option("--tolerance", "--margin", help="A difference too small to matter, in NDCG points.")
    ] = 1.0,
    min_gain: Annotated[float, Option(help="The least gain worth reranking for, in NDCG points.")] = 0.0,
    algorithms: Annotated[list[str] | None, Option(metavar="SPECS", help="Rankers to weigh beside ours.")] = None,
    oracles: Annotated[list[str] | None, Option(metavar="NAMES", help="Weigh only these. Default: all.")] = None,
    pairs_only: Annotated[bool, Option("--pairs-only", help="Your judge answers only about pairs.")] = False,
    calls: Annotated[
        int | None,
        Option(
            parser=o.whole_number,
            metavar="INT",
            help="Most calls for measuring --model or --base-url. Default: 100 a labelled query, up to 5,000.",
        ),
    ] = None,
    trials: Annotated[int, Option(parser=o.whole_number, metavar="INT", help="Trials to report on.")] = 3_000,
    seed: o.Seed = 0,
    threads: o.Threads = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Name the best algorithm, depth and oracle for a budget, or say not to rerank, or that it cannot tell.

    With --run, --qrels and --model or --base-url, it first spends --calls on measuring that judge.
    """
    flags = {name: value for name, value in locals().items() if name != "real"}
    from ..experiments.advise import advise

    advice = advise(**_measuring(real, flags) if real or calls is not None else o.keywords(flags, depth=n or 100))
    print(advice.report)
    return advice


def _measuring(real: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    from ..corpora.candidates import read_candidates
    from ..sim.collection import load_world

    if not {"model", "base_url"} & real.keys():
        flag = next(iter(real), "calls").replace("_", "-")
        raise InputError(f"--{flag} is for measuring a real judge: name it with --model or --base-url")
    if flags["judge"] or flags["world"]:
        raise InputError("a real judge on --run takes the place of --judge and --world")
    run, qrels, corpus, queries_file = (flags.pop(name) for name in ("run", "qrels", "corpus", "queries_file"))
    if not (run and qrels):
        raise InputError("a real judge is measured on labelled queries: give --run and --qrels")
    judging = Judging(str(run), corpus and str(corpus), queries_file, n=flags["n"] or 100, **real)
    if flags["out"] and flags["out"].resolve().is_relative_to(judging.store.expanduser().resolve()):
        raise InputError(f"{judging.store} cannot be both the store and a folder of --out")
    if judging.queries:
        lists = judging.lists()
    else:  # only the labelled queries need texts
        lists = read_candidates(
            judging.candidates, judging.corpus, queries_file, judging.n, load_world(run, qrels).query_ids
        )
    return o.keywords(flags) | {"judge": judging.judge(), "lists": lists, "qrels": qrels, "store": judging.store}
