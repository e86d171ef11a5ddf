"""Reading a verdict, and scores if there are any, from a chat completion."""

import functools
import json
import math
import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from .judge import Answer

NOT_LISTED = -9999.0  # the API's stand-in for "very unlikely"
SMALLEST_REST = 1e-12
SMALLEST_LEAD = 0.01

_THOUGHTS = re.compile(r".*(?:</think>|\[/THINK\])|\s*(?:<think>|\[THINK\]).*", re.DOTALL)
_END_OF_THOUGHTS = ("</think>", "[/THINK]", "<|message|>", "<channel|>")
_CONTROL = re.compile(r"\s*(?:<[^<>]+>|\[/?[A-Z_]{2,}\])\s*")
_OPENING = r"\W*(?:(?i:answer|output)\W+)?"
_CLOSING = r"(?:^|[.\n])\W*(?i:(?:the |my )?(?:final )?(?:answer|output)(?: is)?)\W+"
_YES_OR_NO = re.compile(rf"{_OPENING}_*(?i:(yes|no))(?=[*_\"']*(?: *[.,:;!()\n\u2013\u2014]| -)|[\W_]*$)")
_YES_OR_NO_AT_LAST = re.compile(rf"{_CLOSING}(?i:(yes|no))\W*$")
_BETTER = r"(?:is (?!not )(?:\w+ )?)?(?:the )?(?:(?:more|most) (?:\w+ly )?relevant|better)\b"
_PRAISED = re.compile(rf"[*_\"':( ]*{_BETTER}", re.IGNORECASE)
_DECLARED = re.compile(r"[*_\"']*(?: *[.!)\n]|\W*$|,? because)")
_HEADING = re.compile(r"[*_\"']*\s*[:(]")
_CHOOSING = re.compile(r"\b(?:relevant|answer|output|choose|choice|pick|select|prefer|better|best|winner|say)\b", re.I)
_NEGATIVE = (
    r"(?:\b(?:neither|nor|no|none|not|cannot|unable|less|least|worse|worst|useless|off.topic"
    r"|(?:ir|non-?|un)(?:relevant|related|helpful))\b|n['\u2019]t)"
)
_DOUBTFUL = re.compile(rf"{_NEGATIVE}|\b(?:both|equally|than|over|whether|if|let|need|first)\b", re.IGNORECASE)
_MUSING = re.compile(r"\w[.?]\s|\b(?:which|what|maybe|perhaps|hmm|okay|wait|user|so)\b", re.IGNORECASE)
_WAVERING = re.compile(r"\b(?:but|however|wait|maybe)\b", re.IGNORECASE)
_RETRACTING = re.compile(r"\b(?:wait|actually|correction|sorry|I mean|on second thoughts?)\b", re.IGNORECASE)
_DISMISSED = re.compile(rf"\W*(?:(?:it|this|passage|is|does|relevance)\W*)*{_NEGATIVE}", re.IGNORECASE)


class Garbled(Exception):
    """A body that is not a chat completion."""


class Reply(NamedTuple):
    text: str
    verdict: Answer | None
    graded: Answer | None  # from log-probabilities
    fault: str  # why there is no verdict, if there is none


def read_reply(raw: str, size: int = 2) -> Reply:
    """`size` is the number of passages that the prompt showed."""
    labels = ("yes", "no") if size == 1 else ascii_uppercase[:size]
    try:
        reply = json.loads(raw)
        choice = reply["choices"][0]
        text, ending = choice["message"].get("content") or "", choice.get("finish_reason")
        if ending in ("abort", "error"):
            raise ValueError
        cut_off = ending in ("length", "content_filter")
        at = _find_yes_or_no(text, cut_off) if size == 1 else _find_letter(text, cut_off, size)
        listed = (choice.get("logprobs") or {}).get("content") or []
        scores = None if at is None else _read_scores(listed, text, at, labels)
        usage = reply.get("usage") or {}
        tokens = int(usage.get("prompt_tokens") or 0) + int(usage.get("completion_tokens") or 0)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise Garbled(raw) from None
    faults = {
        "length": "was cut off before it chose an answer (if it must think, raise max_tokens in extra_body)",
        "content_filter": "filtered its reply",
    }
    neither = {1: "said neither yes nor no", 2: "chose neither Passage A nor Passage B"}.get(size, "chose no passage")
    if at is None:
        return Reply(text, None, None, faults.get(str(ending), neither))
    verdict = [float(label == _label_at(text, at, labels)) for label in labels]
    graded = None if scores is None else Answer.from_labels(scores, size, tokens)
    return Reply(text, Answer.from_labels(verdict, size, tokens), graded, "")


def _find_yes_or_no(text: str, cut_off: bool) -> int | None:
    """Where the word stands that answers. In "No passage is" or "yes and no" none does."""
    reply = text[(start := _end_of_thoughts(text)) :]
    found = None if cut_off else _YES_OR_NO_AT_LAST.search(reply)
    if not found and (found := _YES_OR_NO.match(reply)) and cut_off and _WAVERING.search(reply):
        return None
    return start + found.start(1) if found else None


@functools.cache
def _ways_to_name(size: int) -> tuple[re.Pattern[str], ...]:
    """One of so many passages: by its bare letter, by name, in a closing sentence, and at the head of a line."""
    letters = ascii_uppercase[:size]
    named = rf"(?<![^\W_])(?i:passage)[ _*]*([{letters}{letters.lower()}])(?![^\W_])"
    bare = rf"{_OPENING}([{letters}])(?=[*_\"']*[.:)\n]|\W*$)"
    return tuple(map(re.compile, (bare, named, rf"{_CLOSING}{named}\W*$", rf"(?i)\n\W*[{letters}]\W")))


def _find_letter(text: str, cut_off: bool, size: int) -> int | None:
    """Where the letter that the reply chooses stands, or None. To describe a passage is not yet to choose it."""
    start, (bare, named, closing, heading) = _end_of_thoughts(text), _ways_to_name(size)
    if not cut_off and (conclusion := closing.search(text[start:])):
        return start + conclusion.start(1)
    if not (label := bare.match(text, start) or named.search(text, start)):
        return None
    before, after = text[start : label.start()], text[label.end() :]
    rivals = [each for each in named.finditer(after) if each[1].upper() != label[1].upper()]
    if _DOUBTFUL.search(before) or _DISMISSED.match(after) or any(_PRAISED.match(after, each.end()) for each in rivals):
        return None
    stated = [each for each in rivals if _DECLARED.match(after, each.end())]
    if any(
        _RETRACTING.search(after, 0, each.start()) or not re.search(r"\w", after[: each.start()]) for each in stated
    ):
        return None  # it takes its choice back, or only lists the labels
    introduced = any(map(str.isalpha, before))
    if cut_off and (_MUSING.search(before) or _WAVERING.search(after)):
        chosen = False
    elif _PRAISED.match(after):
        chosen = True
    elif cut_off and introduced and not (after and _CHOOSING.search(before)):
        chosen = False
    elif _HEADING.match(after) and not introduced:  # it may head the first of two assessments
        chosen = not (cut_off or rivals or re.search(_NEGATIVE, after, re.IGNORECASE) or heading.search(after))
    else:
        chosen = bool(_DECLARED.match(after) or _HEADING.match(after))
    return label.start(1) if chosen else None


def _label_at(text: str, at: int, labels: Sequence[str]) -> str:
    return next(label for label in labels if label[0].lower() == text[at].lower())


def _read_scores(tokens: list[dict[str, Any]], text: str, at: int, labels: Sequence[str]) -> list[float] | None:
    """Each label's log-probability less that of the one chosen at `at`, or None if no alternatives are listed there.

    vLLM and SGLang list every token that was generated: also the thoughts and the end token, which the text lacks.
    """
    pieces = [_spaced(token["token"]) for token in tokens]
    first = max((number + 1 for number, piece in enumerate(pieces) if piece.strip() in _END_OF_THOUGHTS), default=0)
    # Only ASCII letters are lined up, since a token may lose its space, or hold a part of a character.
    places = [
        (number, letter.start())
        for number in range(first, len(pieces))
        if not _CONTROL.fullmatch(pieces[number])
        for letter in re.finditer("[A-Za-z]", pieces[number])
    ]
    spelt = "".join(pieces[number][place] for number, place in places)
    start = _end_of_thoughts(text)
    whole, to_label = (re.sub("[^A-Za-z]", "", part) for part in (text[start:], text[start : at + 1]))
    offset = max(spelt.rfind(whole), 0)
    if not spelt.startswith(to_label, offset):
        return None
    number, place = places[offset + len(to_label) - 1]
    if not tokens[number].get("top_logprobs"):
        return None
    piece, chosen = pieces[number], _label_at(text, at, labels)
    if chosen.islower():  # "Yes" and "yes" are one answer, whereas "a" is seldom a label
        spell = str.lower
    else:
        spell, labels, chosen = (
            str,
            [label.lower() if piece[place].islower() else label for label in labels],
            piece[place],
        )
    rivals = {label: piece[:place] + label + piece[place + len(chosen) :] for label in labels if label != chosen}
    return [-_lead(tokens[number], rivals[label], spell) if label in rivals else 0.0 for label in labels]


def _end_of_thoughts(text: str) -> int:
    return thoughts.end() if (thoughts := _THOUGHTS.match(text)) else 0


def _lead(token: dict[str, Any], rival: str, spell: Callable[[str], str]) -> float:
    """The log-odds of the token that was generated against another."""
    piece, rival = (spell(_spaced(text).strip()) for text in (token["token"], rival))
    listed = [
        (spell(_spaced(top["token"]).strip()), float(top["logprob"]))
        for top in token["top_logprobs"]
        if top["logprob"] is not None and top["logprob"] > NOT_LISTED
    ]
    # SGLang lists only the least likely of the tokens that are spelt alike, which may not be the chosen one.
    own = max(np.logaddexp.reduce([logprob for text, logprob in listed if text == piece]), token["logprob"])
    if other := [logprob for text, logprob in listed if text == rival]:
        lead = own - np.logaddexp.reduce(other)
    else:
        # The other label is no likelier than the last one listed, nor than all the unlisted together.
        rest = math.log(max(1 - sum(math.exp(logprob) for _, logprob in listed), SMALLEST_REST))
        lead = own - min([rest, *(logprob for text, logprob in listed if text != piece)])
    if not math.isfinite(lead):
        raise ValueError("a log-probability is not finite")
    if lead < 0 or not other:  # a margin never contradicts its reply
        lead = max(lead, SMALLEST_LEAD)
    return float(lead)


def _spaced(token: str) -> str:
    """Some servers show a token as its tokenizer spells it."""
    return token.replace("\u0120", " ").replace("\u2581", " ").replace("\u010a", "\n")
