"""What every judge of texts has in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...corpora.tokens import estimate_tokens
from ...support.errors import InputError, JudgeError
from ..prompt import Lengths
from .prompts import Prompt


class Answer(NamedTuple):
    """A score for each passage shown. A lone one's is above 0 if it is relevant; of several, only differences count.

    A verdict alone is 1 or -1 for one passage or for a pair's first, and in a set 1 for the winner and 0 for the rest.
    """

    scores: Sequence[float]
    tokens: int

    @classmethod
    def from_labels(cls, labels: Sequence[float], size: int, tokens: int) -> Self:
        """From a number for each reply that a prompt of this size allows: yes and no, or each passage's letter."""
        return cls(tuple(labels) if size > 2 else (labels[0] - labels[1], 0.0)[:size], tokens)


class Unanswered(NamedTuple):
    """A prompt that the judge refused, or gave no usable reply to, however often it was tried."""

    reason: str


class Cut(NamedTuple):
    """What of one list the judge will not see whole."""

    query: bool = False
    passages: int = 0
    unknown: int = 0  # texts, the query included, with a few characters that the tokenizer lacks


class TextJudge(ABC):
    """Says which of several passages answers a query best, or whether one answers it."""

    batch_size: int
    takes_turns = False  # it answers one batch at a time, so callers gain from sharing batches
    batches_queries = True  # it gains from a batch that serves many queries
    _for_other_sizes = ""  # what to tell a user who needs a size that it lacks

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides an answer, besides the texts. It goes into stores and manifests, so it holds no secret."""

    @property
    def has_margins(self) -> bool:
        """False if the judge gives verdicts only."""
        return True

    @property
    def sizes(self) -> frozenset[int]:
        """How many passages its prompts may show."""
        return frozenset({2})

    def check_size(self, size: int) -> None:
        if size in self.sizes:
            return
        if size > max(self.sizes) > 2:
            raise InputError(f"this judge takes at most {max(self.sizes)} passages in a prompt, not {size}")
        kind = {1: "one passage", 2: "two passages"}.get(size, f"{size} passages")
        raise InputError(f"this judge takes no prompts of {kind}{self._for_other_sizes}")

    def lengths(self, query: str, passages: Sequence[str]) -> Lengths:
        """What prompts about this list cost. With no tokenizer to go by, it is about what they cost a T5."""
        counts = estimate_tokens([query, *passages])
        return Lengths(counts[1:], int(counts[0]))

    def recall(self, identities: Collection[Mapping[str, Any]]) -> None:  # noqa: B027
        """Learn what there is to learn from the judges that a store has met."""

    def unlike(self, identity: Mapping[str, Any], prompt: Prompt) -> str | None:
        """Why an answer to this prompt, stored under that identity, is not this judge's. None if it is."""
        return difference(self.identity, identity)

    def inspect(self, query: str, passages: Mapping[str, str]) -> Cut:
        """Before any call, for one list's passages by id: refuse text that the judge cannot read, and count cuts."""
        return Cut()

    @abstractmethod
    def answer(self, prompts: Sequence[Prompt]) -> Iterator[Mapping[int, Answer | Unanswered]]:
        """Yield answers by position as they come, so that the caller can keep them even if a later one fails."""

    def margins(self, query: str, pairs: Iterable[tuple[str, str]]) -> NDArray[np.float64]:
        """One margin for each (first, second): above 0 the judge prefers the first. Every pair is asked anew.

        A pair that goes unanswered is NaN, with a warning. If all do, that is an error.
        """
        found = self._scores(query, [(first, second) for first, second in pairs], "pairs")
        return np.array([first - second for first, second in found])

    def single_scores(self, query: str, passages: Iterable[str]) -> NDArray[np.float64]:
        """As `margins`, for each passage alone: above 0 the judge finds it relevant."""
        return np.array([score for (score,) in self._scores(query, [(text,) for text in passages], "passages")])

    def set_scores(self, query: str, sets: Iterable[Sequence[str]]) -> list[NDArray[np.float64]]:
        """As `margins`, for sets of passages: a score for each passage of each set."""
        return self._scores(query, sets, "sets")

    def _scores(self, query: str, shown: Iterable[Sequence[str]], kind: str) -> list[NDArray[np.float64]]:
        prompts = [Prompt(query, *passages) for passages in shown]
        for size in {len(prompt.passages) for prompt in prompts}:
            self.check_size(size)
        self.inspect(query, {repr(text[:30]): text for prompt in prompts for text in prompt.passages})
        scores, reasons = [np.full(len(prompt.passages), np.nan) for prompt in prompts], []
        for start in range(0, len(prompts), self.batch_size):
            for answers in self.answer(prompts[start : start + self.batch_size]):
                for position, answer in answers.items():
                    if isinstance(answer, Unanswered):
                        reasons.append(answer.reason)
                    else:
                        scores[start + position][:] = answer.scores
        if reasons:
            message = f"{len(reasons)} of {len(prompts)} {kind} went unanswered: {reasons[0]}"
            if len(reasons) == len(prompts):
                raise JudgeError(message)
            warnings.warn(message, stacklevel=3)
        return scores


def difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    """What tells two identities apart, in words."""
    differing = [name for name in {**one, **other} if one.get(name) != other.get(name)]
    return f"another {' and '.join(differing)}" if differing else None
