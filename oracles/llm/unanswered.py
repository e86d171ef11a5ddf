"""Prompts that got no usable reply count as ties, until there are so many that the result would mislead."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...support.errors import JudgeError
from .judgement import Judgement, Names

MOST_AT_THE_END, MOST_ON_THE_WAY = 0.2, 0.5  # shares of the prompts
ENOUGH_PROMPTS, ENOUGH_QUERIES = 50, 5  # to stop on the way: the first query may be the only bad one
LISTED = 3


class Failure(NamedTuple):
    query_id: str
    doc_ids: tuple[str, ...]  # in the order shown
    reason: str

    def __str__(self) -> str:
        text = f"query {self.query_id}, documents {' and '.join(map(str, self.doc_ids))} ({self.reason})"
        return "".join(filter(str.isprintable, text))


class Tally:
    """The failures of the one passage that has the most are forgiven, so that no single passage can stop a run."""

    def __init__(self, queries: int) -> None:
        self._enough_queries = min(queries, ENOUGH_QUERIES)
        self.clear()

    def clear(self) -> None:
        self._answered = 0
        self._failures: list[Failure] = []
        self._by_passage: Counter[tuple[str, str]] = Counter()
        self._forgiven = 0
        self._failing_queries: set[str] = set()

    @property
    def failures(self) -> list[Failure]:
        return sorted(self._failures)

    def add(self, names: Names, judgement: Judgement) -> None:
        if not judgement.unanswered:
            self._answered += 1
            return
        self._failures.append(Failure(names[0], names[1:], judgement.unanswered))
        self._failing_queries.add(names[0])
        for doc_id in set(names[1:]):
            self._by_passage[names[0], doc_id] += 1  # by query too, since ids may be mere positions
            self._forgiven = max(self._forgiven, self._by_passage[names[0], doc_id])

    def check_so_far(self) -> None:
        enough = len(self._failures) - self._forgiven >= ENOUGH_PROMPTS
        if enough and len(self._failing_queries) >= self._enough_queries and self._exceeds(MOST_ON_THE_WAY):
            raise self._error()

    def check_whole(self) -> None:
        if self._failures and (not self._answered or self._exceeds(MOST_AT_THE_END)):
            raise self._error()

    def _exceeds(self, share: float) -> bool:
        counted = len(self._failures) - self._forgiven
        return counted > share * (counted + self._answered)

    def _error(self) -> JudgeError:
        failed = len(self._failures)
        worst = Counter(failure.query_id for failure in self._failures).most_common(3)
        return JudgeError(
            f"the judge gave no usable answer to {failed:,} of {failed + self._answered:,} prompts, too many to count "
            f"as ties ({', '.join(f'{count:,} in query {query_id}' for query_id, count in worst)}). "
            f"For one, {self._failures[0]}"
        )


def warn_of(failures: Sequence[Failure], fate: str = "counts as a tie") -> None:
    if failures:
        count = "1 prompt" if len(failures) == 1 else f"each of {len(failures):,} prompts"
        more = f"; and {len(failures) - LISTED:,} more" if len(failures) > LISTED else ""
        listed = "; ".join(map(str, failures[:LISTED]))
        warnings.warn(f"{count} got no usable answer, and {fate}: {listed}{more}", stacklevel=3)
