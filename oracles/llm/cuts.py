"""How much of each text a language model is shown."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, NamedTuple

from ...support.errors import InputError
from .judge import Cut, TextJudge, difference
from .prompts import Prompt, PromptFormat

# Shares of a text's letters that may become <unk>. With T5, some MS MARCO passages lose 30% to a foreign name, while
# Russian loses 15% to 30% throughout. So one text may lose far more than most of a list may.
MOST_LOST, MOST_LOST_BY_QUERY, MOST_LOST_THROUGHOUT = 0.5, 0.2, 0.08
FEW = 3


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

    Unless the format sets the cuts, a passage gets half the room that the query leaves, and the query gets all that
    the two passages leave, and a third at least. So a passage reads the same in all the prompts of a query.
    """

    model: str
    form: PromptFormat

    def show(self, prompt: Prompt, form: PromptFormat | None = None) -> str:
        """The text that the model is asked."""
        form = form or self.form
        first, second = self._passages(form, prompt.query, [prompt.first, prompt.second])
        query = self._query(form, prompt.query, first.tokens + second.tokens)
        return form.fill(Prompt(query.text, first.text, second.text))

    def inspect(self, query: str, passages: Mapping[str, str]) -> Cut:
        pieces = self._passages(self.form, query, list(passages.values()))
        longest_pair = sum(sorted(piece.tokens for piece in pieces)[-2:])
        shown = self._query(self.form, query, longest_pair)
        self._check_length(shown.tokens + longest_pair)
        self._check_readable(shown, dict(zip(passages, pieces, strict=True)))
        unknown = sum(bool(piece.lost) for piece in (shown, *pieces))
        return Cut(shown.is_cut, sum(piece.is_cut for piece in pieces), unknown)

    def unlike(self, identity: Mapping[str, Any], prompt: Prompt) -> str | None:
        if reason := self._another_judge(identity):
            return reason
        form = PromptFormat(
            **{field.name: identity[field.name] for field in fields(self.form) if field.name in identity}
        )
        if self.show(prompt, form) == self.show(prompt):
            return None
        if form.template != self.form.template:
            return "another template"
        return (
            f"other cuts (query_tokens {form.query_tokens or 'unset'}, passage_tokens {form.passage_tokens or 'unset'})"
        )

    def _another_judge(self, identity: Mapping[str, Any]) -> str | None:
        """What tells that judge from this one, apart from the prompt's format."""
        return difference(self.identity, {**identity, **asdict(self.form)})

    @abstractmethod
    def _cut(self, text: str, tokens: int, asked: bool) -> Piece:
        """`asked` is whether the user chose this length. If not, it is all the room that there is."""

    def _check_length(self, tokens: int) -> None:
        """Refuse texts that are too long together, if the model has a hard limit."""

    def _check_readable(self, query: Piece, passages: Mapping[str, Piece]) -> None:
        throughout = sum(piece.loses(MOST_LOST_THROUGHOUT) for piece in passages.values()) > max(FEW, len(passages) / 2)
        most = MOST_LOST_THROUGHOUT if throughout else MOST_LOST
        unreadable = [(f"passage {name}", piece) for name, piece in passages.items() if piece.loses(most)]
        if query.loses(MOST_LOST) or query.loses(MOST_LOST_BY_QUERY, FEW):
            unreadable.insert(0, ("the query", query))
        for name, piece in unreadable:
            raise InputError(
                f"the tokenizer of {self.model} cannot read {name}: {len(piece.lost)} of its {len(piece.text)} "
                f"characters become <unk>, such as {piece.lost[:10]!r}. Use a model that knows this script"
            )

    def _passages(self, form: PromptFormat, query: str, passages: list[str]) -> list[Piece]:
        tokens = form.passage_tokens or max(1, (form.room - self._query(form, query, form.room).tokens) // 2)
        return [self._cut(text, tokens, form.passage_tokens is not None) for text in passages]

    def _query(self, form: PromptFormat, query: str, taken: int) -> Piece:
        tokens = form.query_tokens or max(1, form.room - taken, form.room // 3)
        return self._cut(query, tokens, form.query_tokens is not None)


def well_formed(text: str) -> str:
    """JSON can hold half of an emoji, which no tokenizer takes."""
    return text.encode(errors="replace").decode()
