"""Reading a verdict, and a margin if there is one, from a chat completion."""

import json
import math
import re
from typing import Any, NamedTuple

import numpy as np

NOT_LISTED = -9999.0  # the API's stand-in for "very unlikely"
SMALLEST_REST = 1e-12
SMALLEST_LEAD = 0.01

_THOUGHTS = re.compile(r".*(?:</think>|\[/THINK\])|\s*(?:<think>|\[THINK\]).*", re.DOTALL)
_END_OF_THOUGHTS = ("</think>", "[/THINK]", "<|message|>", "<channel|>")
_CONTROL = re.compile(r"\s*(?:<[^<>]+>|\[/?[A-Z_]{2,}\])\s*")
_BARE = re.compile(r"\W*(?:(?i:answer|output)\W+)?([AB])(?=[*_\"']*[.:)\n]|\W*$)")
_LABEL = r"(?<![^\W_])(?i:passage)[ _*]*([ABab])(?![^\W_])"
_NAMED = re.compile(_LABEL)
_CONCLUSION = re.compile(rf"(?:^|[.\n])\W*(?i:(?:the |my )?(?:final )?(?:answer|output)(?: is)?)\W+{_LABEL}\W*$")
_BETTER = r"(?:is (?!not )(?:\w+ )?)?(?:the )?(?:(?:more|most) (?:\w+ly )?relevant|better)\b"
_PRAISED = re.compile(rf"[*_\"':( ]*{_BETTER}", re.IGNORECASE)
_DECLARED = re.compile(r"[*_\"']*(?: *[.!)\n]|\W*$|,? because)")
_HEADING = re.compile(r"[*_\"']*\s*[:(]")
_CHOOSING = re.compile(r"\b(?:relevant|answer|output|choose|choice|pick|select|prefer|better|best|winner|say)\b", re.I)
_NEGATIVE = r"(?:\b(?:neither|no|not|less|least|irrelevant|unrelated|off.topic)\b|n['\u2019]t)"
_DOUBTFUL = re.compile(rf"{_NEGATIVE}|\b(?:both|equally|than|over|whether|if|let|need|first)\b", re.IGNORECASE)
_MUSING = re.compile(r"\w[.?]\s|\b(?:which|what|maybe|perhaps|hmm|okay|wait|user|so)\b", re.IGNORECASE)
_WAVERING = re.compile(r"\b(?:but|however|wait|maybe)\b", re.IGNORECASE)
_DISMISSED = re.compile(rf"\W*(?:(?:it|this|passage|is|does|relevance)\W*)*{_NEGATIVE}", re.IGNORECASE)


class Garbled(Exception):
    """A body that is not a chat completion."""


class Reply(NamedTuple):
    text: str
    verdict: float | None
    margin: float | None
    tokens: int
    fault: str  # why there is no verdict, if there is none


def read_reply(raw: str) -> Reply:
    try:
        reply = json.loads(raw)
        choice = reply["choices"][0]
        text, ending = choice["message"].get("content") or "", choice.get("finish_reason")
        if ending in ("abort", "error"):
            raise ValueError
        cut_off = ending in ("length", "content_filter")
        margin = read_margin((choice.get("logprobs") or {}).get("content") or [], text, cut_off)
        usage = reply.get("usage") or {}
        tokens = int(usage.get("prompt_tokens") or 0) + int(usage.get("completion_tokens") or 0)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise Garbled(raw) from None
    faults = {
        "length": "was cut off before it chose a passage (if it must think, raise max_tokens in extra_body)",
        "content_filter": "filtered its reply",
    }
    fault = faults.get(str(ending), "chose neither Passage A nor Passage B")
    return Reply(text, read_verdict(text, cut_off), margin, tokens, fault)


def find_label(text: str, cut_off: bool = False) -> int | None:
    """Where the A or B that the reply chooses stands, or None. To describe a passage is not yet to choose it."""
    start = _end_of_thoughts(text)
    if not cut_off and (conclusion := _CONCLUSION.search(text[start:])):
        return start + conclusion.start(1)
    if not (label := _BARE.match(text, start) or _NAMED.search(text, start)):
        return None
    before, after = text[start : label.start()], text[label.end() :]
    rivals = [each for each in _NAMED.finditer(after) if each[1].upper() != label[1].upper()]
    if _DOUBTFUL.search(before) or _DISMISSED.match(after) or any(_PRAISED.match(after, each.end()) for each in rivals):
        return None
    introduced = any(map(str.isalpha, before))
    if cut_off and (_MUSING.search(before) or _WAVERING.search(after)):
        chosen = False
    elif _PRAISED.match(after):
        chosen = True
    elif cut_off and introduced and not (after and _CHOOSING.search(before)):
        chosen = False
    elif _HEADING.match(after) and not introduced:  # it may head the first of two assessments
        chosen = not (cut_off or rivals or re.search(rf"{_NEGATIVE}|\n\W*[AB]\W", after, re.IGNORECASE))
    else:
        chosen = bool(_DECLARED.match(after) or _HEADING.match(after))
    return label.start(1) if chosen else None


def read_verdict(text: str, cut_off: bool = False) -> float | None:
    at = find_label(text, cut_off)
    return None if at is None else 1.0 if text[at] in "Aa" else -1.0


def read_margin(tokens: list[dict[str, Any]], text: str, cut_off: bool = False) -> float | None:
    """log P(A) - log P(B) at the token of the label that `text` chooses, or None if no alternatives are listed there.

    vLLM and SGLang list every token that was generated: also the thoughts and the end token, which the text lacks.
    """
    at = find_label(text, cut_off)
    if at is None:
        return None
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
    return _margin_at(tokens[number], pieces[number], place) if tokens[number].get("top_logprobs") else None


def _end_of_thoughts(text: str) -> int:
    return thoughts.end() if (thoughts := _THOUGHTS.match(text)) else 0


def _margin_at(token: dict[str, Any], piece: str, at: int) -> float:
    rival = piece[:at] + piece[at].translate(str.maketrans("ABab", "BAba")) + piece[at + 1 :]
    listed = [
        (_spaced(top["token"]).strip(), float(top["logprob"]))
        for top in token["top_logprobs"]
        if top["logprob"] is not None and top["logprob"] > NOT_LISTED
    ]
    # SGLang lists only the least likely of the tokens that are spelt alike, which may not be the chosen one.
    own = max(np.logaddexp.reduce([logprob for text, logprob in listed if text == piece.strip()]), token["logprob"])
    if other := [logprob for text, logprob in listed if text == rival.strip()]:
        lead = own - np.logaddexp.reduce(other)
    else:
        # The other label is no likelier than the last one listed, nor than all the unlisted together.
        rest = math.log(max(1 - sum(math.exp(logprob) for _, logprob in listed), SMALLEST_REST))
        lead = own - min([rest, *(logprob for text, logprob in listed if text != piece.strip())])
    if not math.isfinite(lead):
        raise ValueError("a log-probability is not finite")
    if lead < 0 or not other:  # a margin never contradicts its reply
        lead = max(lead, SMALLEST_LEAD)
    return float(lead if piece[at] in "Aa" else -lead)


def _spaced(token: str) -> str:
    """Some servers show a token as its tokenizer spells it."""
    return token.replace("\u0120", " ").replace("\u2581", " ").replace("\u010a", "\n")
