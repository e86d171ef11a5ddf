"""Choose a judge from a model's name."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..oracles.llm.function import OwnJudge
from ..oracles.llm.judge import TextJudge
from ..oracles.llm.prompts import DEFAULT_TEMPLATE, PromptFormat
from ..oracles.llm.replay import Replay
from ..support.errors import InputError, import_extra
from ..support.user_files import REFERENCE, is_reference, load_reference

DEFAULT_MODEL = "google/flan-t5-large"


def llm_judge(
    model: str | os.PathLike[str] | None = None,
    *,
    template: str = DEFAULT_TEMPLATE,
    single_template: str | None = None,
    set_template: str | None = None,
    query_tokens: int | None = None,
    passage_tokens: int | None = None,
    revision: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    concurrency: int = 64,
    timeout: float = 120.0,
    retries: int = 5,
    extra_body: Mapping[str, Any] | None = None,
) -> TextJudge:
    """A language model that judges passages: alone, in pairs or in sets.

    model: a T5 or a causal chat model, by hub name or folder; by default google/flan-t5-large. With `base_url`, the
        name that an OpenAI-compatible server knows it by; by default the only one that it lists.
        `file.py:name` is your own function of (query, first, second).
    template: the prompt for a pair, with {query}, {first} and {second}. It must ask for "Passage A" or "Passage B".
    single_template, set_template: the prompts for one passage ({query}, {passage}; it must ask for yes or no) and for
        three or more ({query}, {passages} and, if you like, {labels}). With your own `template`, they have no default.
    query_tokens, passage_tokens: cuts. By default the texts share the model's context, but a T5's passages get 128.
    revision: a branch or commit on the hub. For a server, your own label: a new one sets stored answers aside.
    device, precision, batch_size: for a local model. "auto" is CUDA if there is one, and bf16 where it is native.
    api_key, concurrency, timeout, retries, extra_body: for a server. OPENAI_API_KEY is the default key only for the
        host in OPENAI_BASE_URL, or else for OpenAI. `extra_body` adds fields to each request, and None removes one.
    """
    form = PromptFormat(
        template, query_tokens, passage_tokens, single_template=single_template, set_template=set_template
    )
    name = None if model is None else os.fspath(model)
    if base_url is not None:
        if (device, precision, batch_size) != ("auto", "auto", None):
            raise InputError("device, precision and batch_size are for a local model: a server chooses its own")
        import_extra("openai", "llm")
        from ..oracles.llm.connection import Connection
        from ..oracles.llm.server import ServerJudge

        connection = Connection(base_url, api_key, extra_body or {}, timeout, retries)
        return ServerJudge(name, connection, form, revision, concurrency)
    if api_key or extra_body:
        raise InputError("api_key and extra_body are for a server: give its base_url")
    if name and is_reference(name):
        own, (file, function) = load_reference(name), REFERENCE.findall(name)[0]
        digest = hashlib.sha256(Path(file).expanduser().read_bytes()).hexdigest()[:16]
        return OwnJudge(own, {"model": f"{Path(file).name}:{function}", "revision": revision or digest})
    import_extra("torch", "llm")
    import_extra("transformers", "llm")
    from ..oracles.llm.chat import ChatJudge
    from ..oracles.llm.local import read_config
    from ..oracles.llm.t5 import T5Judge

    name = DEFAULT_MODEL if name is None else os.path.expanduser(name)
    config = read_config(name, revision)
    if config.is_encoder_decoder and config.model_type != "t5":
        raise InputError(f"{name} is a {config.model_type} model: a judge must be a T5 or a chat model")
    return (T5Judge if config.is_encoder_decoder else ChatJudge)(name, revision, form, device, precision, batch_size)


def as_text_judge(judge: Any, needs_identity: bool = False) -> TextJudge | Replay:
    """Take a judge, a model's name, or the user's own function or object."""
    if isinstance(judge, TextJudge | Replay):
        return judge
    if judge is None or isinstance(judge, str | os.PathLike):
        return llm_judge(judge)
    identity = getattr(judge, "identity", None)
    if needs_identity and identity is None:
        raise InputError(
            "a store must tell your judge from others: set judge.identity to a name, and change it with the judge"
        )
    return OwnJudge(judge, {"model": "own", "revision": identity})
