from . import options as o


def simulate(
    algorithms: o.Algorithms = None,
    oracles: o.Oracles = None,
    judge: o.Judge = "like-flan-t5-xl",
    world: o.World = None,
    run: o.Run = None,
    qrels: o.Qrels = None,
    n: o.N = 100,
    k: o.K = 10,
    cutoff: o.Cutoff = None,
    budgets: o.Budgets = None,
    trials: o.Trials = 1_000_000,
    seed: o.Seed = 0,
    as_published: o.AsPublished = False,
    threads: o.Threads = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Measure rankers' NDCG by budget over many trials.

    By default: the paper's six rankers and two oracles, on the trec-dl world, at budgets 100:500:50. A ranker
    that reads margins gets them, if the judge has any.
    """
    given = o.keywords(locals())
    from ..algorithms.plan import checked_budgets
    from ..algorithms.registry import PAPER_ALGORITHMS
    from ..api.plans import resolve_algorithm
    from ..api.settings import resolve_judge
    from ..api.simulating import simulate
    from ..outputs.folder import Output
    from ..sim.fitted import fitted_trust
    from ..sim.report import format_curves
    from ..sim.setting import PAPER_BUDGETS

    settings = {name: given[name] for name in ("judge", "n", "k", "trials", "seed", "as_published")} | {
        "algorithms": given.get("algorithms", PAPER_ALGORITHMS),
        "oracles": given.get("oracles"),
        "world": None if run else world or "trec-dl",
        "cutoff": k if cutoff is None else cutoff,
        "budgets": checked_budgets(PAPER_BUDGETS if budgets is None else o.parse_budgets(budgets)),
    }
    resolved = resolve_judge(judge)
    inputs = {"run": run, "qrels": qrels, "judge_parameters": resolved if hasattr(resolved, "parameters") else None}
    output = Output(out, "simulate", settings | inputs, overwrite) if out else None
    notes = {}
    if run:
        settings["world"] = collection = given["world"]
        notes = {"queries": collection.query_count, "left_out": collection.left_out}
        print(f"{run}: {collection.query_count:,} judged queries. {collection.left_out or 'None left out.'}")

    for spec in settings["algorithms"]:
        if (trust := fitted_trust(resolve_algorithm(spec), resolved)) is not None:
            print(f"{spec} uses the fit's trust of {trust:.3g}.")

    settings["judge"] = resolved
    table = simulate(**settings, threads=threads)
    print(format_curves(table, settings["cutoff"]), flush=True)
    if output:
        from ..paper_figs.redraw import draw

        output.write({"results": table}, draw("simulate", {"results": table}, settings), notes=notes)
        print(f"\nWrote results.csv, curves.png, curves.pdf and manifest.json to {output.folder}")
