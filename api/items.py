"""The user's own items in place of candidates' numbers: what the judge is shown, and whose scores are whose."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeGuard

from ..oracles.judges.function import Batched
from ..oracles.judges.matrices import checked_scores, in_order_of
from ..oracles.judges.recorded import Recorded
from ..support.errors import InputError
from ..support.limits import MAX_N, whole


def is_list(value: Any) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def read_items(items: Any, n: Any) -> list[Any]:
    """Refuse what has no order, or would be iterated as something other than its items."""
    if isinstance(items, set | frozenset):
        raise InputError("a set has no order, and ranking starts from the order given: pass the items as a list")
    if isinstance(items, Mapping):
        raise InputError("a dict could mean its keys or its values: pass list(items) or list(items.values())")
    if hasattr(items, "columns"):
        raise InputError("a table is not a list of items: pass one of its columns, or a list of its rows")
    if not is_list(items):
        raise InputError(f"items must be a list in first-stage order, not {items!r:.40}")
    listed = list(itertools.islice(items, MAX_N + 1))
    if len(listed) > MAX_N:
        raise InputError(f"there are more items than the limit of {MAX_N:,}")
    if n is not None and whole("n", n, 0, MAX_N) != len(listed):
        raise InputError(f"n is {n}, but there are {len(listed)} items")
    return listed


def showing(items: list[Any], judge: Batched) -> Batched:
    """The judge, given items where an algorithm names numbers."""
    return replace(judge, function=lambda prompts: judge.function([tuple(items[i] for i in each) for each in prompts]))


def keep_rows_of(items: list[Any], judge: Recorded) -> None:
    """A labelled matrix is read by its labels, which the items must be. Any other has a row for each item in turn."""
    (labels,) = judge.labels or [None]
    names = [str(item) for item in items] if labels else []
    if labels and (set(labels) >= set(names) or labels != [str(number) for number in range(judge.n)]):
        if len(set(names)) < len(names):
            raise InputError("an item appears twice, but the judge's matrix has one row for each label")
        judge.margins, judge.n = in_order_of(judge.margins, judge.labels, [names], len(names))[0], len(names)
    elif len(items) != judge.n:
        raise InputError(f"there are {len(items)} items, but the judge's matrix is {judge.n} x {judge.n}")


def read_scores(scores: Any, container: Any, ids: list[Any]) -> list[float]:
    """A dict or Series of scores is matched to the candidates by their container's index, or by their ids."""
    labels = None
    both_indexed = hasattr(scores, "iloc") and hasattr(container, "iloc")  # without the wait to import pandas
    if both_indexed and scores.index.equals(container.index):
        scores = scores.to_numpy()
    elif both_indexed and set(scores.index) == set(container.index):
        labels = container.index.tolist()
    elif hasattr(scores, "keys") and not all(type(name) is int and name == at for at, name in enumerate(ids)):
        labels = ids
    return checked_scores(scores, len(ids), labels).tolist()
