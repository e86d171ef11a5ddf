"""`duelrank record`"""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as o
from .judging import Judging, with_judging
from .reporting import describe_judge, open_output, unanswered_table


@with_judging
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
) -> None:
    """Collect a designed sample of a real judge's answers, to calibrate or study it."""
    from ..api import recording
    from ..corpora.judgements import answered_pairs, count_unanswered, write_judgements
    from ..oracles.llm.habits import describe_habits

    designs = o.split_specs(design) or ["triples"]
    lists, judge = judging.lists(), judging.judge()
    settings = {**judging.settings(lists, judge), "design": designs, "calls": calls, "seed": seed}
    output = open_output(judging, out, "record", settings, overwrite)
    started = time.perf_counter()
    table = recording.record(lists, judge, calls, designs, seed, judging.store, show_progress=True)
    cost = {"calls": len(table), "paid": table.attrs["paid"], "tokens": table.attrs["tokens"]}
    cost["seconds"] = time.perf_counter() - started
    habits = describe_habits(table, lists)
    answered = answered_pairs(table, warn=False)
    results = table.groupby("query_id").size().rename("calls").reset_index()
    results["prefers_first"] = results["query_id"].map(answered["margin"].gt(0).groupby(answered["query_id"]).mean())
    notes = {"has_margins": judge.has_margins, "unanswered": count_unanswered(table), "cuts": table.attrs["cuts"]}
    output.write(
        tables={"results": results, **unanswered_table(table)},
        files={"judgements.tsv": partial(write_judgements, table)},
        notes={**cost, **notes, "habits": habits},
    )
    wrote = f"Wrote {output.folder / 'judgements.tsv'}"
    print(judging.cost(**cost), *describe_judge(table, notes["cuts"], lists), *habits, wrote, sep="\n")
