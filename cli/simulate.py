from typing import TYPE_CHECKING

from . import options as o
from .formatting import with_format

if TYPE_CHECKING:
    from ..outputs.report import Reported


@with_format
def simulate(
    algorithms: o.Algorithms = None,
    oracles: o.Oracles = None,
    judge: o.Judge = None,
    world: o.World = None,
    run: o.Run = None,
    qrels: o.Qrels = None,
    corpus: o.Corpus = None,
    queries_file: o.QueriesFile = None,
    n: o.DefaultN = None,
    k: o.K = 10,
    cutoff: o.Cutoff = None,
    budgets: o.Budgets = None,
    unit: o.Unit = "calls",
    trials: o.Trials = None,
    seed: o.Seed = 0,
    as_published: o.AsPublished = False,
    threads: o.Threads = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Measure rankers' NDCG by budget over many trials.

    By default: the paper's six rankers and two oracles, on the trec-dl world, at 100:500:50 calls or
    15000:120000:15000 tokens. A ranker that reads margins gets them, if the judge has any.
    """
    given = o.keywords(locals(), depth=n or 100)
    from ..algorithms.registry import PAPER_ALGORITHMS
    from ..api.plans import resolve_algorithm
    from ..api.settings import covered, judge_or_default, resolve_judge, resolve_world
    from ..api.simulating import budgets_in, default_trials, simulate
    from ..experiments.framework.cases import described
    from ..outputs.folder import Output
    from ..outputs.report import REPORT
    from ..sim.collection import Collection
    from ..sim.differences import apart
    from ..sim.engine.identity import digest
    from ..sim.fitted import fitted_trust
    from ..sim.report import format_curves, report

    given["judge"] = judge_or_default(judge, given.get("world"))
    resolved, specs = resolve_judge(given["judge"]), given.get("algorithms", PAPER_ALGORITHMS)
    whole = resolve_world(given.get("world", "trec-dl"))
    lists, n = covered(resolved, whole, n, specs)
    settings = {name: given[name] for name in ("judge", "k", "seed", "as_published", "unit")} | {
        "algorithms": specs,
        "oracles": given.get("oracles"),
        "world": None if run or qrels else world or "trec-dl",
        "n": n,
        "cutoff": k if cutoff is None else cutoff,
        "budgets": budgets_in(unit, "auto" if budgets is None else o.parse_budgets(budgets)),
        "trials": default_trials(resolved, lists) if trials is None else trials,
    }
    inputs, notes = {"run": run, "qrels": qrels, "judge_parameters": described(resolved)}, {}
    if isinstance(whole, Collection):
        if whole.passage_lengths is not None:  # a corpus may be too large to digest
            inputs["text_lengths"] = digest([whole.passage_lengths, whole.query_lengths])
        notes = {"queries": lists.query_count, "left_out": whole.left_out}
        print(f"{run or judge}: {whole.query_count:,} judged queries. {whole.left_out or 'None left out.'}")
    elif run:
        inputs["lists"] = digest(whole)
    output = Output(out, "simulate", settings | inputs, overwrite) if out else None

    for spec in specs:
        if (trust := fitted_trust(resolve_algorithm(spec), resolved)) is not None:
            print(f"{spec} uses the fit's trust of {trust:.3g}.")

    tables = apart(simulate(**settings | {"judge": resolved, "world": lists}, threads=threads, paired=True))
    table = tables["results"]
    print(format_curves(table, settings["cutoff"]), flush=True)
    shown = report(table, settings["cutoff"])
    if output:
        from ..paper_figs.redraw import draw

        output.write(tables, draw("simulate", tables, settings), {REPORT: shown.report + "\n"}, notes)
        print(f"\nWrote results.csv, the figures, the table and report.html to {output.folder}")
    return shown
