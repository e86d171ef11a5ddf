"""`duelrank record`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options as o
from .formatting import with_format
from .judging import Judging, with_judging
from .reporting import open_output, report

if TYPE_CHECKING:
    from ..outputs.report import Reported


@with_judging
@with_format
def record(
    judging: Judging,
    out: Annotated[Path, Option(metavar="DIR", help="A folder for judgements.tsv, results.csv and a manifest.")],
    design: Annotated[
        list[str] | None,
        Option(
            metavar="SPECS",
            help="pairs, triples (the default), repeats:times=3, all-pairs:top=12, singles or sets:size=3.",
        ),
    ] = None,
    calls: Annotated[int, Option(parser=o.whole_number, metavar="INT", help="Most calls, over all queries.")] = 2000,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> "Reported":
    """Collect a sample of a real judge's answers, to calibrate or study it."""
    from ..api import recording
    from ..outputs.report import Report

    designs = o.split_specs(design) or ["triples"]
    lists, judge = judging.lists(), judging.judge()
    settings = {**judging.settings(lists, judge), "design": designs, "calls": calls, "seed": seed}
    output = open_output(judging, out, "record", settings, overwrite)
    started = time.perf_counter()
    table = recording.record(lists, judge, calls, designs, seed, judging.store, show_progress=True)
    cost = {"calls": len(table), "paid": table.attrs["paid"], "tokens": table.attrs["tokens"]}
    cost["seconds"] = time.perf_counter() - started
    first_shown = table["margin"].gt(0).where(table["margin"].notna()).astype(float).groupby(table["query_id"])
    results = first_shown.agg(calls="size", prefers_first="mean").reset_index()
    lines = report(table, table.attrs["cuts"], lists, cost, output, results, {})
    print(judging.cost(**cost), *lines, f"Wrote {output.folder / 'judgements.tsv'}", sep="\n")
    return Report("", {"results": results})
