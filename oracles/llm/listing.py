"""What a server's list of models says about the one that judges."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...support.errors import InputError, JudgeError
from .connection import Connection

UNSTATED_CONTEXT = 32768  # a server with less refuses the prompt, and says so
DESKTOP_CONTEXT = 4096  # Ollama's default, past which it drops text in silence
OLLAMA_PORT = ":11434"
_CONTEXT_KEYS = ("max_model_len", "n_ctx", "context_length", "context_window", "max_context_length")

Loaded = Mapping[str, Any] | None


class Served(NamedTuple):
    model: str
    loaded: Loaded  # llama.cpp answers to any name. None if the server does not say
    context: int


def look_up(connection: Connection, model: str | None) -> Served:
    try:
        listed = connection.models()
    except JudgeError as error:
        if model is None:
            raise JudgeError(f"{error}. If it has no list of models, name the model") from None
        listed = {}
    if model is None and len(listed) != 1:
        raise InputError(f"name the model: {connection.url} lists {len(listed)}")
    entry = (
        next(iter(listed.values())) if len(listed) == 1 else listed.get(model or "", listed.get(f"{model}:latest", {}))
    )
    meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
    facts = {
        "id": entry.get("id"),
        "root": entry.get("root"),
        "size": meta.get("size"),
    }  # vLLM's root, llama.cpp's size
    stated = [value for key in _CONTEXT_KEYS if isinstance(value := (entry | meta).get(key), int) and value > 0]
    desktop = entry.get("owned_by") in ("library", "llamacpp") or OLLAMA_PORT in connection.url
    context = stated[0] if stated else DESKTOP_CONTEXT if desktop else UNSTATED_CONTEXT
    return Served(
        model or entry["id"], {key: value for key, value in facts.items() if value is not None} or None, context
    )


def may_be_same(one: Loaded, other: Loaded) -> bool:
    """Whether nothing that is known of both tells two loaded models apart. Ollama's tag `latest` may be left out."""
    one, other = one or {}, other or {}
    return all(
        str(one[key]).removesuffix(":latest") == str(other[key]).removesuffix(":latest") for key in one if key in other
    )
