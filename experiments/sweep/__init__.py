"""Sweeps: crossed settings, run to one tidy table."""

import functools
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ...outputs.folder import Output
from ...outputs.report import REPORT
from ...sim import tracing
from ...sim.assumptions import assumptions
from ...sim.curve import Curve
from ...sim.differences import apart, table_of
from ...sim.engine import Engine
from ...sim.engine.checkpoints import Checkpoints
from ...sim.engine.cluster import open_cluster
from ...sim.engine.identity import CODE, Identities, digest
from ...sim.report import report
from ...sim.spanning import part_with, run_spanning
from ...support.errors import InputError
from ...support.limits import whole
from ...support.repeating import repeatable
from ..framework.study import Tables
from .details import MAX_TRIAL_ROWS, returned_table, trace_table, write_trials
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
    """Run `simulate` on every combination of some settings, and return one row for each setting and budget.

    Args:
        file: A sweep file in TOML, or a dict with the same keys. docs/sweeps.md lists them.
        scheduler: A Dask client, cluster or address, to run the trials there. It does not change the result.
        per_trial: Also write trials.parquet to `out`, with a row for each setting, trial and budget.
        trace: Also write every call of the trial with this number to `out`, with a figure.

    `out` and `overwrite` are as for `compare`, and with `out` a sweep that was stopped resumes.
    `threads` and `progress` are as for `simulate`.
    """
    grid = read_grid(file)
    _check_details(grid, out, per_trial, trace)
    output = Output(out, "sweep", _identity(grid), overwrite) if out else None
    with open_cluster(scheduler) as cluster:
        engine = Engine(threads, progress, cluster, Checkpoints(out) if out else None)
        curves = zip(run_spanning(grid.settings, engine), grid.labels, strict=True)
        scenarios = ((curve for curve, _ in own) for _, own in itertools.groupby(curves, _scenario))
        tables = _tidy(grid, [table_of(own, paired=bool(output)) for own in scenarios])
        table = tables["results"]
        pairs = {(id(each.judge), id(each.world)): (each.judge, each.world) for each in grid.settings}.values()
        table.attrs["assumes"] = "\n\n".join(dict.fromkeys(filter(None, itertools.starmap(assumptions, pairs))))
        if output:
            write_rows = functools.partial(write_trials, grid, engine)
            _write(output, grid, tables, {"trials.parquet": write_rows} if per_trial else {}, trace)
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


def _scenario(setting: tuple[Curve, Mapping[str, Any]]) -> list[Any]:
    """Settings that differ only in algorithm and oracle are neighbours, and are paired."""
    curve, labels = setting
    return [curve.setting.trials, *(value for name, value in labels.items() if name not in ("algorithm", "oracle"))]


def _tidy(grid: Grid, tables: list[pd.DataFrame]) -> dict[str, pd.DataFrame]:
    results = pd.concat(tables, ignore_index=True).drop(columns=["algorithm", "oracle", "unit"])
    labels = pd.DataFrame(grid.labels).rename_axis("setting")
    labels = labels.loc[labels.index.repeat([len(setting.budgets) for setting in grid.settings])].reset_index()
    return apart(pd.concat([labels, results], axis=1))


def _write(output: Output, grid: Grid, tables: Tables, files: Mapping[str, Any], trace: int | None) -> None:
    from ...paper_figs.redraw import draw

    tables = tables | {"results.parquet": tables["results"]}
    if trace is not None:
        traces = [tracing.trace(*part_with(setting, trace)) for setting in grid.settings]
        tables |= {f"trace-{trace}": trace_table(traces), f"trace-{trace}-returned": returned_table(grid, traces)}
    output.write(tables, draw("sweep", tables, {}), {**files, REPORT: report(tables["results"]).report + "\n"})
