"""How much of each text a language model is shown."""

import itertools
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...support.errors import InputError
from ..prompt import Lengths
from .judge import Cut, TextJudge, difference
from .prompts import (
    CHAT_SINGLE_TEMPLATE,
    DEFAULT_TEMPLATE,
    LABELS,
    SET_TEMPLATE,
    Prompt,
    PromptFormat,
    fill,
    repeats,
    template_name,
)

# Shares of a text's letters that may become <unk>. With T5, some MS MARCO passages lose 30% to a foreign name, while
# Russian loses 15% to 30% throughout. So one text may lose far more than most of a list may.
MOST_LOST, MOST_LOST_BY_QUERY, MOST_LOST_THROUGHOUT = 0.5, 0.2, 0.08
FEW = 3
SEAM_TOKENS = 4  # a passage can take more tokens in its place in a template than alone
_STAND_IN = "A"  # one token in any tokenizer
_FORMAT = {field.name for field in fields(PromptFormat)}


class Piece(NamedTuple):
    """A text as it goes into a prompt."""

    text: str
    tokens: int
    is_cut: bool
    lost: str = ""  # its characters that the tokenizer lacks

    def loses(self, share: float, letters: int = 0) -> bool:
        """Whether the tokenizer lacks more than this share of its letters, and more than so many."""
        lost = sum(map(str.isalpha, self.lost))
        return lost > letters and lost > share * sum(map(str.isalpha, self.text))


class CuttingJudge(TextJudge):
    """A judge that cuts texts to length, and puts them into a template.

    Unless the format sets the cuts, a passage gets half the room that the query leaves (in a set, its share), and the
    query gets all that the passages leave, and a third at least. So a passage reads the same in all of a query's pairs.
    """

    model: str
    form: PromptFormat
    _single_template = CHAT_SINGLE_TEMPLATE
    _largest_set = len(LABELS)
    _for_other_sizes = ": with a template of your own, give a single_template or set_template too; or shorten the cuts"

    @cached_property
    def sizes(self) -> frozenset[int]:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Our templates do not stand in beside a user's own, which may ask something else of the passages."""
        form, usual = self.form, self.form.template == DEFAULT_TEMPLATE
        singles = [1] if usual or form.single_template else []
        sets = range(3, self._largest_set + 1) if usual or form.set_template else []
        return frozenset({*singles, 2, *itertools.takewhile(self._fits, sets)})

    def show(self, prompts: Sequence[Prompt]) -> list[str]:
        """The texts that the model is asked."""
        for size in {len(prompt.passages) for prompt in prompts}:
            self.check_size(size)
        return self._show(self.form, prompts)

    def lengths(self, query: str, passages: Sequence[str]) -> Lengths:
        """A text's tokens depend a little on what stands beside it, so each counts as where it has most."""
        form = self.form
        texts = [piece.text for piece in self._passages(form, 2, query, passages)]
        longest = np.zeros(1 + len(texts), np.int32)
        for size in self.sizes & {1, 2, 3}:
            template, shown = self._template(form, size), self._query(form, size, query, 0).text
            filled = [fill(template, shown, [_STAND_IN] * size)]
            filled += [fill(template, _STAND_IN, [text] * size) for text in texts]
            added = np.array(self._count(filled, size)) - self._template_tokens(form, size)
            added[0], added[1:] = added[0] - size, -((1 - added[1:]) // size)
            longest = np.maximum(longest, added).astype(np.int32)
        single, pair, three, four = (self._template_tokens(form, size) for size in (1, 2, 3, 4))
        return Lengths(longest[1:], int(longest[0]), single, pair, max(three - pair, four - three))

    def inspect(self, query: str, passages: Mapping[str, str]) -> Cut:
        pieces = self._passages(self.form, 2, query, list(passages.values()))
        longest_pair = sum(sorted(piece.tokens for piece in pieces)[-2:])
        shown = self._query(self.form, 2, query, longest_pair)
        self._check_length(shown.tokens + longest_pair)
        self._check_readable(shown, dict(zip(passages, pieces, strict=True)))
        unknown = sum(bool(piece.lost) for piece in (shown, *pieces))
        return Cut(shown.is_cut, sum(piece.is_cut for piece in pieces), unknown)

    def unlike(self, identity: Mapping[str, Any], prompt: Prompt) -> str | None:
        if reason := self._another_judge(identity):
            return reason
        form, size = PromptFormat(**{name: identity[name] for name in _FORMAT & identity.keys()}), len(prompt.passages)
        if self._show(form, [prompt]) == self._show(self.form, [prompt]):
            return None
        if self._template(form, size) != self._template(self.form, size):
            return "another template"
        return (
            f"other cuts (query_tokens {form.query_tokens or 'unset'}, passage_tokens {form.passage_tokens or 'unset'})"
        )

    def _another_judge(self, identity: Mapping[str, Any]) -> str | None:
        """What tells that judge from this one, apart from the prompt's format."""
        blank = dict.fromkeys(_FORMAT)
        return difference({**self.identity, **blank}, {**identity, **blank})

    @abstractmethod
    def _cut(self, texts: Sequence[str], tokens: int, asked: bool) -> list[Piece]:
        """`asked` is whether the user chose this length. If not, it is all the room that there is."""

    @abstractmethod
    def _count(self, prompts: Sequence[str], size: int) -> list[int]:
        """The tokens that each of these prompts, of so many passages, costs to ask."""

    def _fits(self, size: int) -> bool:
        """Whether a set has room for passages of the length that the user chose."""
        room = self._room(self.form, size)
        return (self.form.query_tokens or room // 3) + size * (self.form.passage_tokens or 1) <= room

    def _check_length(self, tokens: int) -> None:
        """Refuse texts that are too long together, if the model has a hard limit."""

    def _check_readable(self, query: Piece, passages: Mapping[str, Piece]) -> None:
        throughout = sum(piece.loses(MOST_LOST_THROUGHOUT) for piece in passages.values()) > max(FEW, len(passages) / 2)
        most = MOST_LOST_THROUGHOUT if throughout else MOST_LOST
        unreadable = [(f"passage {name}", piece) for name, piece in passages.items() if piece.loses(most)]
        is_blank = bool(query.lost) and set("".join(query.text.split())) <= set(query.lost)  # emoji are no letters
        if is_blank or query.loses(MOST_LOST) or query.loses(MOST_LOST_BY_QUERY, FEW):
            unreadable.insert(0, ("the query", query))
        for name, piece in unreadable:
            raise InputError(
                f"the tokenizer of {self.model} cannot read {name}: {len(piece.lost)} of its {len(piece.text)} "
                f"characters become <unk>, such as {piece.lost[:10]!r}. Use a model that knows this script"
            )

    def _show(self, form: PromptFormat, prompts: Sequence[Prompt]) -> list[str]:
        alike: dict[tuple[str, int], list[int]] = defaultdict(list)
        for at, prompt in enumerate(prompts):
            alike[prompt.query, len(prompt.passages)].append(at)
        texts = [""] * len(prompts)
        for (query, size), positions in alike.items():
            distinct = list({text for at in positions for text in prompts[at].passages})
            pieces = dict(zip(distinct, self._passages(form, size, query, distinct), strict=True))
            for at in positions:
                shown = [pieces[text] for text in prompts[at].passages]
                asked = self._query(form, size, query, sum(piece.tokens for piece in shown))
                texts[at] = fill(self._template(form, size), asked.text, [piece.text for piece in shown])
        return texts

    def _template(self, form: PromptFormat, size: int) -> str:
        return getattr(form, template_name(size)) or (self._single_template if size == 1 else SET_TEMPLATE)

    def _template_tokens(self, form: PromptFormat, size: int) -> int:
        key = self._template(form, size), size
        if key not in self._counted:
            self._counted[key] = self._count([fill(key[0], _STAND_IN, [_STAND_IN] * size)], size)[0] - 1 - size
        return self._counted[key]

    @cached_property
    def _counted(self) -> dict[tuple[str, int], int]:
        return {}

    def _room(self, form: PromptFormat, size: int) -> int:
        if size == 2:
            return form.room
        more = self._template_tokens(form, size) - self._template_tokens(form, 2) + SEAM_TOKENS * (size - 2)
        return (form.room - max(0, more)) // repeats(self._template(form, size), size)

    def _passages(self, form: PromptFormat, size: int, query: str, passages: Sequence[str]) -> list[Piece]:
        room = self._room(form, size)
        tokens = form.passage_tokens or max(1, (room - self._query(form, size, query, room).tokens) // max(size, 2))
        return self._cut(passages, tokens, form.passage_tokens is not None)

    def _query(self, form: PromptFormat, size: int, query: str, taken: int) -> Piece:
        room = self._room(form, size)
        tokens = form.query_tokens or max(1, room - taken, room // 3)
        return self._cut([query], tokens, form.query_tokens is not None)[0]


def well_formed(text: str) -> str:
    """JSON can hold half of an emoji, which no tokenizer takes."""
    return text.encode(errors="replace").decode()
