"""What `rerank` and `record` both write and say about the judge's work."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support.errors import InputError
from .judging import Judging

if TYPE_CHECKING:
    import pandas as pd

    from ..corpora.lists import CandidateList
    from ..outputs.folder import Output


def open_output(judging: Judging, out: Path, command: str, settings: Mapping[str, Any], overwrite: bool) -> "Output":
    from ..outputs.folder import Output

    if not judging.replay and out.resolve().is_relative_to(judging.store.expanduser().resolve()):
        raise InputError(f"{judging.store} cannot be both the store and a folder of --out")
    return Output(out, command, settings, overwrite)


def report(
    judgements: "pd.DataFrame",
    cuts: Mapping[str, Mapping[str, int]],
    lists: "Sequence[CandidateList]",
    cost: Mapping[str, float],
    output: "Output | None",
    results: "pd.DataFrame",
    files: Mapping[str, Callable[[Path], None]],
    summary: str = "# Recorded judgements",
) -> list[str]:
    """Write the folder, if there is one. Return lines on what the judge did not see, did not give, and prefers.

    They follow the `summary`, which is Markdown, in the folder's report.
    """
    from ..corpora.judgements import write_judgements
    from ..oracles.llm.habits import describe_habits
    from ..outputs.report import REPORT, Report

    queries, passages, unknown = (sum(cut[name] for cut in cuts.values()) for name in ("query", "passages", "unknown"))
    failed: Any = judgements[judgements["unanswered"] != ""] if "unanswered" in judgements else judgements[:0]
    lines, tables, habits = [], {"results": results}, describe_habits(judgements, lists)
    if queries or passages:
        total = sum(len(each.passages) for each in lists)
        lines.append(f"Cut to fit: {queries:,} of {len(lists):,} queries, and {passages:,} of {total:,} passages.")
    if unknown:
        lines.append(f"Texts with a few characters that the judge's tokenizer lacks: {unknown:,}.")
    if not (has_margins := judgements.attrs["has_margins"]):
        lines.append("The judge gave verdicts only, and no margins.")
    if len(failed):
        lines.append(f"Unanswered: {len(failed):,} of {len(judgements):,} prompts. --out lists them in unanswered.csv.")
        failed = failed.filter(["query_id", "first", "second", "shown", "unanswered"])
        tables["unanswered"] = failed.rename(columns={"unanswered": "reason"})
    if output:
        notes = {**cost, "has_margins": has_margins, "unanswered": len(failed), "cuts": cuts, "habits": habits}
        text = Report("\n\n".join([summary, *lines, *habits]), tables).full_report() + "\n"
        written = {**files, "judgements.tsv": partial(write_judgements, judgements), REPORT: text}
        output.write(tables, files=written, notes=notes)
    return lines + habits
