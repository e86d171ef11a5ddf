from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import options as o
from .formatting import with_format

if TYPE_CHECKING:
    from ..outputs.report import Reported


@with_format
def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The settings to cross.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Results and checkpoints. Default: results/FILE.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the trials and estimate their time.")] = False,
    scheduler: o.Scheduler = None,
    threads: o.Threads = None,
    per_trial: Annotated[bool, Option("--per-trial", help="Also write a row for every trial and budget.")] = False,
    trace: Annotated[int | None, Option(metavar="TRIAL", help="Also write and draw this trial's calls.")] = None,
    overwrite: o.Overwrite = False,
) -> "Reported | None":
    """Simulate every combination of some settings. Run it again to resume."""
    from ..experiments.sweep import sweep
    from ..experiments.sweep.plan import plan_sweep
    from ..sim.report import report

    out = out or Path("results") / file.stem
    if dry_run:
        print(plan_sweep(file, out, scheduler, threads, per_trial))
        return None
    table = sweep(file, out, scheduler, threads, per_trial, trace, overwrite)
    print(f"Wrote {len(table):,} rows to {table.attrs['folder']}: results.csv, results.parquet and report.html")
    return report(table)
