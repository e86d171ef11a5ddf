"""Files of a model's score for each candidate, and how they are told from judgements files."""

from dataclasses import replace

import pandas as pd

from ..support.errors import InputError
from ..support.limits import MAX_LENGTH
from .columns import Source, name_of, read_columns
from .formats import DISTANCE, DOC_ID, QUERY_ID, SCORE, Format
from .frames import with_index
from .judgements import JUDGEMENTS
from .trec import RUN, read_run

_IDS = {"query_id": QUERY_ID, "doc_id": DOC_ID}
# With no `rank`: beside a model's scores, that column is usually the first stage's.
_SCORES = Format(
    description="a TREC run, or a header naming query_id, doc_id and score",
    aliases={**_IDS, "score": SCORE, "distance": DISTANCE, "pointwise": ("pointwise",), "tokens": ("tokens",)},
    required=(("query_id",), ("doc_id",), ("score", "distance")),
    headerless=RUN.headerless,
    numeric=("score", "distance", "rank", "pointwise", "tokens"),
    optional=("pointwise", "tokens", "rank"),
    hints=("rank",),
    nested=RUN.nested,
)
_EITHER = replace(
    _SCORES,
    description=f"scores ({_SCORES.description}) or judgements (query_id, first, second, and margin or winner)",
    aliases=_IDS | {name: JUDGEMENTS.aliases[name] for name in ("first", "shown", "left")},
    required=(("query_id",), ("first", "shown", "left", "doc_id")),
    optional=("first", "shown", "left", "rank"),
)


def has_ids(frame: pd.DataFrame) -> bool:
    """Whether it is a table of scores or of judgements, and not a matrix."""
    return _EITHER.positions(with_index(frame.head(0)).columns) is not None


def holds_scores(source: Source) -> bool:
    """If not, it holds judgements. Anything else is an error."""
    return "doc_id" in read_columns(source, _EITHER, "the judge").table.column_names


def read_scores(source: Source) -> pd.DataFrame:
    """Columns query_id, doc_id and score, with pointwise and tokens if any row has them. An empty cell is NaN."""
    columns = read_columns(source, _SCORES, "the scores")
    frame = columns.table.drop_columns("line").to_pandas().dropna(axis=1, how="all")
    if "rank" in frame:  # a run, whose ranks say which way its scores go
        frame = read_run(source)
        if not frame.attrs["has_scores"]:
            raise InputError(f"{name_of(source, 'the run')} has ranks but no scores, and a judge needs scores")
        return frame.drop(columns="rank")
    if "distance" in frame:
        frame["score"] = -frame.pop("distance")
    columns.refuse(frame.duplicated(["query_id", "doc_id"]), "this document appears twice in its query")
    if "tokens" in frame:
        tokens, cause = frame["tokens"].fillna(0), f"tokens must be a whole number from 0 to {MAX_LENGTH:,}"
        columns.refuse(tokens != tokens.clip(0, MAX_LENGTH).round(), cause)
    return frame
