"""What every judge of texts has in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.errors import JudgeError
from .prompts import Prompt


class Answer(NamedTuple):
    margin: float  # +1 or -1 from a judge that gives verdicts only
    tokens: int


class Unanswered(NamedTuple):
    """A prompt that the judge refused, or gave no usable reply to, however often it was tried."""

    reason: str


class Cut(NamedTuple):
    """What of one list the judge will not see whole."""

    query: bool = False
    passages: int = 0
    unknown: int = 0  # texts, the query included, with a few characters that the tokenizer lacks


class TextJudge(ABC):
    """Says which of two passages answers a query better."""

    batch_size: int

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides an answer, besides the texts. It goes into stores and manifests, so it holds no secret."""

    @property
    def has_margins(self) -> bool:
        """False if the judge gives verdicts only."""
        return True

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
        prompts = [Prompt(query, first, second) for first, second in pairs]
        self.inspect(query, {repr(text[:30]): text for prompt in prompts for text in prompt[1:]})
        margins, reasons = np.full(len(prompts), np.nan), []
        for start in range(0, len(prompts), self.batch_size):
            for answers in self.answer(prompts[start : start + self.batch_size]):
                for position, answer in answers.items():
                    if isinstance(answer, Unanswered):
                        reasons.append(answer.reason)
                    else:
                        margins[start + position] = answer.margin
        if reasons:
            message = f"{len(reasons)} of {len(prompts)} pairs went unanswered: {reasons[0]}"
            if len(reasons) == len(prompts):
                raise JudgeError(message)
            warnings.warn(message, stacklevel=2)
        return margins


def difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    """What tells two identities apart, in words."""
    differing = [name for name in {**one, **other} if one.get(name) != other.get(name)]
    return f"another {' and '.join(differing)}" if differing else None
