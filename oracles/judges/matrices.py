"""The matrices and scores that callers pass, read as what they are: masked, labelled, verdicts or probabilities."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...support.errors import InputError, JudgeError

Labels = list[str] | None  # the candidates' names, by number


def read_matrices(given: Any, as_margins: bool = False) -> tuple[np.ndarray, bool, list[Labels]]:
    """The margins, whether they are more than verdicts, and each matrix's labels if any has some.

    `as_margins` takes numbers as margins even if they all lie from 0 to 1.
    """
    labels: list[Labels] = []
    if _is_pandas(given, "DataFrame"):
        given, names = _by_labels(given)
        labels = [names]
    elif isinstance(given, list | tuple) and given and all(_is_pandas(item, "DataFrame") for item in given):
        given, labels = map(list, zip(*map(_by_labels, given), strict=True))
    values, masked = _square(given)
    if values.dtype.kind == "b":
        values, has_margins = 2.0 * values - 1, False
    else:
        values, has_margins = np.ascontiguousarray(values, dtype=np.float64), True
    if masked is None and values.min(initial=0) < values.diagonal(0, -2, -1).min(initial=0):  # no chances, and no NaN
        return np.ascontiguousarray(values), has_margins, labels

    asked = ~np.eye(values.shape[-1], dtype=bool)  # nobody meets itself
    for missing, cause in ((masked, "masked"), (np.isnan(values), "NaN")):
        if missing is not None and (missing & asked).any():
            place = np.argwhere(missing & asked)[0].tolist()
            names = labels[place[0] if values.ndim == 3 else 0] if labels else None
            shown = f" ({names[place[-2]]} first, {names[place[-1]]} second)" if names else ""
            raise JudgeError(f"the judge's margin at {place}{shown} is {cause}: every ordered pair needs an answer")
    answers = values[..., asked]
    if has_margins and not as_margins and answers.size and 0 <= answers.min() < answers.max() <= 1:
        has_margins = not np.isin(answers, (0, 0.5, 1)).all()
        chances = np.where(asked, values, 0.5)
        values = _log_odds(chances) if has_margins else 2 * chances - 1
    return np.ascontiguousarray(values), has_margins, labels


def in_order_of(margins: np.ndarray, labels: list[Labels], lists: Sequence[Sequence[str]], n: int) -> np.ndarray:
    """A matrix for each of a collection's lists of document ids, with its rows and columns in that list's order."""
    if margins.ndim == 3 and len(margins) != len(lists):
        raise InputError(f"the judge has {len(margins)} matrices, but the world has {len(lists)} fixed queries")
    ordered = np.zeros((len(lists), n, n))
    for query, doc_ids in enumerate(lists):
        matrix, names = (margins[query], labels[query]) if margins.ndim == 3 else (margins, labels[0])
        if names is None or (_are_numbers(names) and not set(doc_ids) <= set(names)):
            names, doc_ids = _numbers(len(matrix)), _numbers(len(doc_ids))
        places = _places(names, doc_ids, "the judge's matrix has no row for candidate")
        ordered[query, : len(places), : len(places)] = matrix[np.ix_(places, places)]
    return ordered


def checked_scores(scores: Any, n: int, labels: Sequence[Any] | None = None) -> np.ndarray:
    """First-stage scores by candidate number. A Series or a dict is read by its labels, if candidates have them."""
    if isinstance(scores, dict) or _is_pandas(scores, "Series"):
        names, values = [str(name) for name in scores.keys()], [value for _, value in scores.items()]  # noqa: SIM118
        numbers = _numbers(n)
        if labels is not None and (set(names) == set(map(str, labels)) or names != numbers):
            wanted = list(map(str, labels))
        else:
            wanted = numbers if isinstance(scores, dict) or _are_numbers(names) else None
        scores = values if wanted is None else [values[at] for at in _places(names, wanted, "scores has no candidate")]
    if hasattr(scores, "mask") and isinstance(scores, np.ndarray) and np.ma.is_masked(scores):
        raise InputError(f"the score of candidate {np.flatnonzero(np.ma.getmaskarray(scores))[0]} is masked")
    values = np.asarray(scores)
    if values.shape != (n,) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"scores must be {n} finite numbers, one for each candidate")
    return values


def _is_pandas(value: Any, kind: str) -> bool:
    """Without the half second that importing pandas takes."""
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def _by_labels(frame: Any) -> tuple[np.ndarray, Labels]:
    """Columns in the order of the rows. Labels from 0 to n - 1 are candidates' numbers, and set that order."""
    rows, columns = ([str(name) for name in axis] for axis in (frame.index, frame.columns))
    kinds = {sys.modules["pandas"].api.types.infer_dtype(column, skipna=True) for _, column in frame.items()}
    if kinds <= {"bool", "boolean", "empty"}:
        values = np.ma.array(np.where(frame.isna(), False, frame.to_numpy(object)).astype(bool), mask=frame.isna())
    else:
        try:
            values = np.where(frame.isna(), np.nan, frame.to_numpy(object)).astype(float)
        except (TypeError, ValueError):
            raise InputError("a judge's matrix must hold only numbers: make a column of ids its index") from None
    if len(rows) != len(columns):
        raise InputError(f"a judge's matrix must be square, not {len(rows)} x {len(columns)}")
    numbers = _numbers(len(rows))
    if set(rows) != set(columns) and numbers in (rows, columns):  # only one side is labelled
        rows = columns = columns if rows == numbers else rows
    labels = numbers if _are_numbers(rows) else rows
    places = (_places(axis, labels, "the judge's matrix has a row but no column for") for axis in (rows, columns))
    unlabelled = _is_pandas(frame.index, "RangeIndex") and _is_pandas(frame.columns, "RangeIndex")
    return values[np.ix_(*places)], None if unlabelled and labels == numbers else labels


def _numbers(count: int) -> list[str]:
    return [str(number) for number in range(count)]


def _are_numbers(names: Sequence[str]) -> bool:
    return set(names) == set(_numbers(len(names)))


def _places(names: Sequence[str], wanted: Sequence[str], lacks: str) -> list[int]:
    place = {name: at for at, name in enumerate(names)}
    if len(place) < len(names):
        twice = next(name for at, name in enumerate(names) if place[name] != at)
        raise InputError(f"the label {twice} appears twice")
    if missing := [name for name in wanted if name not in place]:
        raise InputError(f"{lacks} {missing[0]}")
    return [place[name] for name in wanted]


def _square(given: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The values, and which are masked if any is."""
    try:
        array = given if type(given) is np.ndarray else np.ma.asarray(given)
    except ValueError:
        raise InputError("a judge's matrix must be square, but its rows differ in length") from None
    values = np.asarray(array)
    if values.shape == (0,):
        values = values.reshape(0, 0)
    if values.dtype.kind not in "biuf" or values.ndim not in (2, 3) or values.shape[-1] != values.shape[-2]:
        raise InputError(f"a judge's matrix must be square and hold numbers, not {values.dtype} {values.shape}")
    return values, np.ma.getmaskarray(array) if array is not values and np.ma.is_masked(array) else None


def _log_odds(chances: np.ndarray) -> np.ndarray:
    """A chance of 0 or 1 was rounded, so it counts as twice as sure as the surest of the rest."""
    doubts = np.minimum(chances, 1 - chances)
    doubts = np.maximum(doubts, max(doubts[doubts > 0].min() / 2, np.finfo(float).tiny))
    return np.sign(chances - 0.5) * (np.log1p(-doubts) - np.log(doubts))
