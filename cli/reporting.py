"""What `rerank` and `record` both write and say about the judge's work."""

from collections.abc import Mapping, Sequence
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


def unanswered_table(judgements: "pd.DataFrame") -> "dict[str, pd.DataFrame]":
    """For `Output.write`: unanswered.csv, if there is anything to list."""
    if "unanswered" not in judgements:
        return {}
    rows = judgements.loc[judgements["unanswered"] != ""].filter(["query_id", "first", "second", "shown", "unanswered"])
    return {"unanswered": rows.rename(columns={"unanswered": "reason"})}


def describe_judge(
    judgements: "pd.DataFrame", cuts: Mapping[str, Mapping[str, int]], lists: "Sequence[CandidateList]"
) -> list[str]:
    """What the judge did not see, and did not give."""
    queries, passages, unknown = (sum(cut[name] for cut in cuts.values()) for name in ("query", "passages", "unknown"))
    lines = []
    if queries or passages:
        total = sum(len(each.passages) for each in lists)
        lines.append(f"Cut to fit: {queries:,} of {len(lists):,} queries, and {passages:,} of {total:,} passages.")
    if unknown:
        lines.append(f"Texts with a few characters that the judge's tokenizer lacks: {unknown:,}.")
    if not judgements.attrs["has_margins"]:
        lines.append("The judge gave verdicts only, and no margins.")
    for table in unanswered_table(judgements).values():
        lines.append(f"Unanswered: {len(table):,} of {len(judgements):,} prompts. --out lists them in unanswered.csv.")
    return lines
