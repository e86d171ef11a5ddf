"""The text put to a judge."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ...support.errors import InputError
from ...support.limits import whole

# From Qin et al. (2024), "Large Language Models are Effective Text Rankers with Pairwise Ranking Prompting".
DEFAULT_TEMPLATE = """\
Given a query "{query}", which of the following two passages is more relevant to the query?

Passage A: "{first}"

Passage B: "{second}"

Output Passage A or Passage B:"""

ANSWERS = ("Passage A", "Passage B")
MAX_CUT = 1_000_000
_FIELD = re.compile(r"\{(query|first|second)\}")


class Prompt(NamedTuple):
    """Two passages, in the order shown."""

    query: str
    first: str
    second: str


@dataclass(frozen=True)
class PromptFormat:
    """A template, and how many tokens of the query and of each passage go into it. None is as many as fit."""

    template: str = DEFAULT_TEMPLATE
    query_tokens: int | None = None
    passage_tokens: int | None = None
    room: int = 0  # the tokens that the model has for the three texts together

    def __post_init__(self) -> None:
        if missing := [name for name in Prompt._fields if name not in _FIELD.findall(self.template)]:
            raise InputError(f"the template lacks {{{missing[0]}}}: it needs {{query}}, {{first}} and {{second}}")
        for name in ("query_tokens", "passage_tokens"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole(name, getattr(self, name), 1, MAX_CUT))

    def within(self, tokens: int) -> Self:
        """This format, for a model that has so many tokens besides the template's. A template may repeat a text."""
        return replace(self, room=tokens // max(map(_FIELD.findall(self.template).count, Prompt._fields)))

    def fill(self, prompt: Prompt) -> str:
        """Put each text in its place. Other braces, in template or text, stay as they are."""
        return _FIELD.sub(lambda field: getattr(prompt, field[1]), self.template)


def defuser(patterns: Iterable[str]) -> Callable[[str], str]:
    """Return a function that breaks up control tokens with a space, so that `</s>` is read as text.

    Asking the tokenizer to split special tokens is not enough: T5's holds `</s>` as an ordinary piece too.
    """
    starts = re.compile(f"(?={'|'.join(patterns)})(.)", re.DOTALL)
    return lambda text: starts.sub(r"\1 ", text)
