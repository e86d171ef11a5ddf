"""Sweeps: crossed settings, run to one tidy table."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ...outputs.folder import Output
from ...outputs.report import REPORT
from ...sim import tracing
from ...sim.engine import Engine, run_settings
from ...sim.engine.checkpoints import Checkpoints
from ...sim.engine.cluster import open_cluster
from ...sim.engine.identity import CODE, Identities, digest
from ...sim.report import report, scenarios
from ...support.errors import InputError
from ...support.limits import whole
from ...support.repeating import repeatable
from .details import MAX_TRIAL_ROWS, trace_table, write_trials
from .grid import Grid, Source, read_grid


@repeatable
def sweep(
    file: Source,
    out: str | Path | None = None,
    scheduler: Any = None,
    threads: int | None = None,
    per_trial: bool = False,
    trace: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Run a sweep file, or a mapping with its keys, and return one row for each setting and budget.

    With `out`, the table is written there, and a sweep that was stopped resumes. `scheduler` is a Dask client, cluster
    or address. `per_trial` adds trials.parquet to `out`; `trace` adds that trial's calls, and their figure.
    """
    grid = read_grid(file)
    _check_details(grid, out, per_trial, trace)
    output = Output(out, "sweep", _identity(grid), overwrite) if out else None
    with open_cluster(scheduler) as cluster:
        engine = Engine(threads, progress, cluster, Checkpoints(out) if out else None)
        table = _tidy(grid, [curve.table() for curve in run_settings(grid.settings, backend=engine)])
        if output:
            write_rows = functools.partial(write_trials, grid, engine)
            _write(output, grid, table, {"trials.parquet": write_rows} if per_trial else {}, trace)
            table.attrs["folder"] = str(output.folder)
    return table


def _check_details(grid: Grid, out: object, per_trial: bool, trace: int | None) -> None:
    if (per_trial or trace is not None) and not out:
        raise InputError("per_trial and trace write files, so they need out")
    if trace is not None:
        whole("trace", trace, 0, min(setting.trials for setting in grid.settings) - 1)
    rows = sum(setting.trials * len(setting.budgets) for setting in grid.settings)
    if per_trial and rows > MAX_TRIAL_ROWS:
        raise InputError(f"{rows:,} per-trial rows is past the limit of {MAX_TRIAL_ROWS:,}")


def _identity(grid: Grid) -> dict[str, Any]:
    """For the manifest. The last digest covers what names do not show, such as the content of a fit."""
    resolved = digest(list(map(Identities().of, grid.settings)))
    seeds = grid.declared["seed"]
    return grid.declared | {"seed": seeds if len(seeds) > 1 else seeds[0], "code": CODE, "content": resolved}


def _tidy(grid: Grid, tables: list[pd.DataFrame]) -> pd.DataFrame:
    results = pd.concat(tables, ignore_index=True).drop(columns=["algorithm", "oracle", "unit"])
    labels = pd.DataFrame(grid.labels).rename_axis("setting")
    labels = labels.loc[labels.index.repeat([len(table) for table in tables])].reset_index()
    return pd.concat([labels, results], axis=1)


def _write(output: Output, grid: Grid, table: pd.DataFrame, files: Mapping[str, Any], trace: int | None) -> None:
    from ...paper_figs import sweep as drawing
    from ...paper_figs.redraw import draw
    from ...paper_figs.trace import traces_figure

    tables = {"results": table, "results.parquet": table}
    figures = draw("sweep", tables, {})
    if trace is not None:
        traces = [tracing.trace(setting, trace) for setting in grid.settings]
        panels = {
            f"{labels['algorithm']}, {labels['oracle']}\n{scenario}".strip(): (found, labels["k"])
            for labels, scenario, found in zip(
                grid.labels[: drawing.MOST_PANELS], scenarios(table), traces, strict=False
            )
        }
        tables[f"trace-{trace}"], figures[f"trace-{trace}"] = trace_table(traces), traces_figure(panels, trace)
    output.write(tables, figures, {**files, REPORT: report(table).report + "\n"})
