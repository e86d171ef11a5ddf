"""A command line as an output folder may show it."""

import json
import shlex
from collections.abc import Sequence

from ..oracles.llm.concealing import without_secrets


def command_line(arguments: Sequence[str]) -> str:
    """A value that may hold a secret becomes a shell variable named after its flag."""
    words = ["duelrank"]
    for before, argument in zip(["", *arguments], arguments, strict=False):
        flag, equals, value = argument.partition("=")
        if _may_be_secret(before, argument):
            words.append(_variable(before))
        elif equals and _may_be_secret(flag, value):
            words += [flag, _variable(flag)]
        else:
            words.append(shlex.quote(argument))
    return " ".join(words)


def _may_be_secret(flag: str, value: str) -> bool:
    if flag in ("--base-url", "--scheduler"):
        return any(sign in value for sign in "@?#")
    try:
        return flag == "--extra-body" and without_secrets(body := {"extra_body": json.loads(value)}) != body
    except ValueError:
        return True


def _variable(flag: str) -> str:
    return f'"${flag.removeprefix("--").replace("-", "_").upper()}"'
