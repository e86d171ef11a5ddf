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
    """A language model as a judge of passages, for `rerank` and `record`. docs/models.md says which models work.

    Args:
        model: A T5 or a causal chat model, by its Hugging Face name or its folder; by default google/flan-t5-large.
            With `base_url`, the name that the server knows it by; by default the only one that it lists.
            "file.py:name" is your own function of `(query, first, second)`.
        template: The prompt for a pair, with `{query}`, `{first}` and `{second}`. It must ask for "Passage A" or
            "Passage B".
        single_template: The prompt for one passage, with `{query}` and `{passage}`. It must ask for yes or no.
            With a `template` of your own, it has no default.
        set_template: Likewise for three or more, with `{query}`, `{passages}` and, if you like, `{labels}`.
        query_tokens: Cut the query to this many tokens. By default the texts share the model's context.
        passage_tokens: Likewise for each passage, except that a T5's passages get 128 by default.
        revision: A branch or commit of the model. For a server, a label of your own: a new one sets stored answers
            aside.
        device: Where a local model runs. "auto" is CUDA if there is one.
        precision: A local model's number format. "auto" is bf16 where the hardware has it.
        batch_size: How many prompts a local model reads at once.
        base_url: The address of an OpenAI-compatible server, to use in place of a local model.
        api_key: The server's key. OPENAI_API_KEY is the default only for the host in OPENAI_BASE_URL, or else for
            OpenAI.
        concurrency: The most requests in flight at once.
        timeout: Seconds to wait for the reply to one request.
        retries: How many times to repeat a request that failed.
        extra_body: Fields to add to each request. A value of None removes that field.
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
