"""`duelrank calibrate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..support.errors import InputError
from . import options as o
from .formatting import with_format

if TYPE_CHECKING:
    from ..outputs.report import Reported


@with_format
def calibrate(
    judgements: Annotated[Path, Argument(metavar="FILE", help="A judgements file, or a store.")],
    run: o.Run = None,
    qrels: o.Qrels = None,
    fixed: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Known parameters, such as temperature=0 for a greedy judge."),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="INT", help="Compare on queries left out, with this many more fits.")
    ] = None,
    judge: Annotated[int | None, Option(metavar="NUMBER", help="Which judge, if the store holds several.")] = None,
    seed: o.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for fit.json and the report; or FILE.json for just the fit.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Fit the synthetic judge to a real judge's answers. The fit.json it saves works as any command's --judge."""
    if qrels and not run:
        raise InputError("give --run together with --qrels")

    from ..experiments.framework.fit_report import describe
    from ..oracles.llm.replay import load_prompts
    from ..oracles.llm.store import is_store
    from ..outputs.folder import Output
    from ..outputs.report import Report
    from ..sim.calibration.calibrate import fit_design, read_design
    from ..sim.calibration.compare import compare, cross_fits
    from ..sim.collection import load_world
    from ..support.limits import MAX_SEED, whole
    from ..support.specs import split_spec

    known: dict[str, Any] = split_spec(f"fixed:{','.join(fixed)}")[1] if fixed else {}
    settings = {"judgements": judgements, "run": run, "qrels": qrels, "fixed": known, "folds": folds, "judge": judge}
    settings["seed"] = whole("seed", seed, 0, MAX_SEED)
    file = out if out and out.suffix.lower() == ".json" else None
    if file and file.exists() and not overwrite:
        raise InputError(f"{file} exists: name another file, or pass --overwrite")
    output = Output(out, "calibrate", settings, overwrite) if out and not file else None
    if judge is not None and not is_store(judgements):
        raise InputError(f"--judge chooses among the judges of a store, and {judgements} is not one")

    source = judgements if judge is None else load_prompts(judgements, judge)
    design = read_design(source, load_world(run, qrels) if run else None)
    held_out = [] if folds is None else list(cross_fits(design, folds, known))
    fit = fit_design(design, known)
    comparison = compare(design, held_out or [(design.candidates["query_id"].unique().tolist(), fit)], seed)
    report = describe(fit, comparison, held_out=bool(held_out))
    tables = {"results": fit.table(), "comparison": comparison}
    print(report, flush=True)
    if file:
        fit.save(file)
    elif output:
        from ..paper_figs.redraw import draw

        output.write(
            tables, draw("calibrate", tables, settings), {"fit.json": fit.to_json(), "report.md": report + "\n"}
        )
        file = output.folder / "fit.json"
    print(f"\nUse it with: duelrank simulate --judge {file}" if file else "\nTo keep the fit, add --out DIR.")
    return Report(report, tables)
