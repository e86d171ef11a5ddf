"""Keeping what a user adds to a server's requests out of stores, manifests and messages: any of it may be a secret."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

HIDDEN = "***"
_CONCEALED = re.compile(r"\*\*\*|sha256:[0-9a-f]{16}")
_CREDENTIAL = re.compile(
    r"(?:^|api|access|private|subscription)[-_]?key$|(?:^|api|access|auth|bearer|session|hf)[-_]?token$"
    r"|secret|password|authorization|credential",
    re.IGNORECASE,
)
_SETTING = re.compile(
    r"temperature|seed|top_[pk]|min_p|top_logprobs|max_(?:completion_)?tokens|\w+_penalty|(?:reasoning_)?effort"
)


def without_secrets(identity: Mapping[str, Any]) -> dict[str, Any]:
    """A judge's identity as it may be saved. One that is so already stays as it is."""
    return {name: _conceal(name, value) if name == "extra_body" else value for name, value in identity.items()}


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """The texts in a request's added fields that a message must not quote."""
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from secrets_in(each, inner)
    elif isinstance(value, list):
        for each in value:
            yield from secrets_in(each, name)
    elif isinstance(value, str) and not _SETTING.fullmatch(name):
        yield value


def _conceal(name: str, value: Any) -> Any:
    """A credential decides no answer, so it is left out and may be renewed. A digest stands for what may be one."""
    if value is None or isinstance(value, bool) or (isinstance(value, str) and _CONCEALED.fullmatch(value)):
        return value
    if _CREDENTIAL.search(name):
        return HIDDEN
    if isinstance(value, dict):
        return {inner: _conceal(inner, each) for inner, each in value.items()}
    if _SETTING.fullmatch(name):
        return value
    return f"sha256:{hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]}"
