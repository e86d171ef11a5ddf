"""The fields of a request that servers differ on, and the search for those that one takes."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

REPLY_TOKENS = 16
THINKING_TOKENS = 4096  # for a reasoning model that cannot be stopped from thinking

Fields = dict[str, Any]

# Each list is in order of preference.
_CHOICES: dict[str, list[Fields]] = {
    "logprobs": [{"logprobs": True, "top_logprobs": 20}, {"logprobs": True, "top_logprobs": 5}, {}],
    # These two turn thinking off: the first for vLLM, SGLang and llama.cpp, the second for Ollama and OpenAI.
    "chat_template_kwargs": [{"chat_template_kwargs": {"enable_thinking": False}}, {}],
    "reasoning_effort": [*({"reasoning_effort": effort} for effort in ("none", "minimal", "low")), {}],
    "max_tokens": [{"max_tokens": REPLY_TOKENS}, {"max_completion_tokens": REPLY_TOKENS}],
    "temperature": [{"temperature": 0}, {}],
}
# The user's own fields that take the place of ours.
_REPLACED_BY = {
    "reasoning_effort": {"reasoning_effort", "reasoning", "think", "thinking", "chat_template_kwargs"},
    "max_tokens": {"max_completion_tokens"},
}


class FieldSearch:
    """Offers sets of fields, the richest first. A refusal that names a field rules it out for good."""

    def __init__(self, extra_body: Mapping[str, Any], margins: bool | None) -> None:
        """`margins` is whether log-probabilities are needed, or None if they are only wanted."""
        self._left = {name: list(choices) for name, choices in _CHOICES.items()}
        given = {name for name, value in extra_body.items() if value is not None}
        self._left |= {name: [{}] for name, fields in _REPLACED_BY.items() if given & fields}
        if margins is not None:
            self._left["logprobs"] = self._left["logprobs"][:-1] if margins else [{}]

    def offers(self) -> Iterator[Fields]:
        """A server may refuse without saying what, so each of the optional fields is also left out in turn."""
        left = self._left
        effort = left["reasoning_effort"][:1] + left["reasoning_effort"][1:][-1:]
        for parts in itertools.product(left["logprobs"], left["chat_template_kwargs"], effort):
            fields = self.barest | {name: value for part in parts for name, value in part.items()}
            if "max_completion_tokens" in fields and fields.get("reasoning_effort") != "none":
                fields["max_completion_tokens"] = THINKING_TOKENS
            yield fields

    @property
    def barest(self) -> Fields:
        return self._left["temperature"][0] | self._left["max_tokens"][0]

    def rule_out(self, fields: Fields, refusal: str) -> bool:
        """Drop the one field that the refusal blames, if there is one and it can go."""
        with suppress(ValueError, LookupError, TypeError):
            refusal = json.loads(refusal)["error"]["param"] or refusal
        blamed = [name for name in _CHOICES if name in fields and re.search(name.replace("_", "."), str(refusal))]
        if len(blamed) != 1 or len(left := self._left[blamed[0]]) == 1:
            return False
        left.remove(next(choice for choice in left if choice.items() <= fields.items()))
        return True
