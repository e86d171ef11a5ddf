"""The text put to a judge."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from string import ascii_uppercase
from typing import Any, Self

from ...support.errors import InputError
from ...support.limits import whole

# From Qin et al. (2024), "Large Language Models are Effective Text Rankers with Pairwise Ranking Prompting".
DEFAULT_TEMPLATE = """\
Given a query "{query}", which of the following two passages is more relevant to the query?

Passage A: "{first}"

Passage B: "{second}"

Output Passage A or Passage B:"""

# A store's identities name only a user's own templates for one passage and for sets. So to reword one of these three,
# make it a template of its own in the identity, or old answers would pass for the new wording's.
SINGLE_TEMPLATE = """\
Passage: {passage}
Query: {query}
Is the passage relevant to the query? Answer 'yes' or 'no'"""

# A causal model need read only once what a query's prompts start with.
CHAT_SINGLE_TEMPLATE = """\
Is the passage relevant to the query? Answer 'yes' or 'no'.

Query: {query}

Passage: {passage}"""

SET_TEMPLATE = """\
Given a query "{query}", which of the following passages is the most relevant to the query?

{passages}

Output {labels}:"""

LABELS = tuple(f"Passage {letter}" for letter in ascii_uppercase)
MAX_CUT = 1_000_000
_NEEDED = {"template": ("first", "second"), "single_template": ("passage",), "set_template": ("passages",)}
_FIELD = re.compile(r"\{(query|first|second|passages?|labels)\}")


class Prompt(tuple[str, ...]):
    """A query, then one or more passages in the order shown."""

    __slots__ = ()

    def __new__(cls, query: str, *passages: str) -> Self:
        return super().__new__(cls, (query, *passages))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    @property
    def query(self) -> str:
        return self[0]

    @property
    def passages(self) -> tuple[str, ...]:
        return self[1:]


@dataclass(frozen=True)
class PromptFormat:
    """Templates, and how many tokens of the query and of each passage go into them. None is as many as fit."""

    template: str = DEFAULT_TEMPLATE
    query_tokens: int | None = None
    passage_tokens: int | None = None
    room: int = 0  # the tokens that the model has for a pair's three texts together
    single_template: str | None = None  # None is the judge's usual one
    set_template: str | None = None

    def __post_init__(self) -> None:
        for name, needed in _NEEDED.items():
            fields, template = [f"{{{field}}}" for field in ("query", *needed)], getattr(self, name)
            if template is not None and (missing := [field for field in fields if field not in template]):
                raise InputError(f"the {name.replace('_', ' ')} lacks {missing[0]}: it needs {_listed(fields, 'and')}")
        for name in ("query_tokens", "passage_tokens"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole(name, getattr(self, name), 1, MAX_CUT))

    @property
    def identity(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None or name not in _NEEDED}


def template_name(size: int) -> str:
    return {1: "single_template", 2: "template"}.get(size, "set_template")


def repeats(template: str, size: int) -> int:
    """How often the template shows the text that it shows most."""
    return max(template.count(f"{{{field}}}") for field in ("query", *_NEEDED[template_name(size)]))


def fill(template: str, query: str, passages: Sequence[str]) -> str:
    """Put each text in its place. Other braces, in template or text, stay as they are."""
    if len(passages) <= 2:
        texts = dict(zip(_NEEDED[template_name(len(passages))], passages, strict=True))
    else:
        labelled = (f'{label}: "{text}"' for label, text in zip(LABELS, passages, strict=False))
        texts = {"passages": "\n\n".join(labelled), "labels": _listed(LABELS[: len(passages)], "or")}
    texts["query"] = query
    return _FIELD.sub(lambda field: texts.get(field[1], field[0]), template)


def _listed(words: Sequence[str], last: str) -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def defuser(patterns: Iterable[str]) -> Callable[[str], str]:
    """Return a function that breaks up control tokens with a space, so that `</s>` is read as text.

    Asking the tokenizer to split special tokens is not enough: T5's holds `</s>` as an ordinary piece too.
    """
    starts = re.compile(f"(?={'|'.join(patterns)})(.)", re.DOTALL)
    return lambda text: starts.sub(r"\1 ", text)
