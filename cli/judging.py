"""What `rerank` and `record` share: the flags that name the candidates, the judge and the store."""

import functools
import inspect
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..support.errors import InputError
from . import options as o

if TYPE_CHECKING:
    from ..corpora.lists import CandidateList
    from ..oracles.llm.judge import TextJudge
    from ..oracles.llm.replay import Replay

DEFAULT_STORE = Path("judgements.sqlite")


def _flag(metavar: str, text: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=text, **more)


@dataclass(frozen=True)
class Judging:
    """Each field is a flag."""

    candidates: Annotated[
        str,
        Argument(
            metavar="CANDIDATES", help="Candidates with text, a run (TREC, JSON or Parquet), or an ir_datasets id."
        ),
    ]
    corpus: Annotated[
        str | None,
        _flag("PATH", "A run's texts: a file, a BEIR folder or zip, a folder of shards, or an ir_datasets id."),
    ] = None
    queries_file: Annotated[Path | None, _flag("FILE", "The queries' texts: a table, JSON or TREC topics.")] = None
    queries: Annotated[str | None, _flag("N|IDS", "Only the first N queries, or these ids: 19335,47923.")] = None
    n: o.N = 100
    model: Annotated[str | None, _flag("NAME", "Hub name, folder or FILE.py:NAME. Default: flan-t5-large.")] = None
    revision: Annotated[str | None, _flag("TEXT", "A hub commit, or your label for a served model's version.")] = None
    template: Annotated[Path | None, _flag("FILE", "Your prompt for a pair: {query}, {first}, {second}.")] = None
    single_template: Annotated[Path | None, _flag("FILE", "Your yes-or-no prompt: {query}, {passage}.")] = None
    set_template: Annotated[Path | None, _flag("FILE", "Your prompt for three or more: {query}, {passages}.")] = None
    query_tokens: Annotated[int | None, _flag("INT", "Cut the query to this length. Default: what fits.")] = None
    passage_tokens: Annotated[int | None, _flag("INT", "Cut each passage. Default: what fits; 128 for a T5.")] = None
    device: Annotated[str, _flag("NAME", "auto, or any of PyTorch's: cpu, cuda:1, mps, xpu.")] = "auto"
    precision: Annotated[str, _flag("NAME", "auto, bf16 or fp32.")] = "auto"
    batch_size: Annotated[int | None, _flag("INT", "Prompts in a batch. Default: 16 on a CPU, else 1,024.")] = None
    base_url: Annotated[str | None, _flag("URL", "An OpenAI-compatible server.")] = None
    api_key_env: Annotated[str | None, _flag("NAME", "The environment variable that holds the server's key.")] = None
    concurrency: Annotated[int, _flag("INT", "Most requests to the server at once.")] = 64
    timeout: Annotated[float, _flag("SECONDS", "How long to wait for the server's reply.")] = 120.0
    retries: Annotated[int, _flag("INT", "Further tries after a time-out, a 429, a 5xx or a garbled reply.")] = 5
    extra_body: Annotated[str | None, _flag("JSON", "More fields for each request to the server.")] = None
    replay: Annotated[Path | None, _flag("FILE", "Answer from a judgements file or a store, and ask no model.")] = None
    store: Annotated[Path, _flag("FILE", "Keeps every judgement, so that none is paid for twice.")] = DEFAULT_STORE

    def lists(self) -> "list[CandidateList]":
        from ..corpora.candidates import read_candidates
        from ..support.limits import MAX_N, whole

        queries: Any = self.queries
        if queries is not None:
            queries = int(queries) if queries.isdecimal() else queries.replace(",", " ").split()
        depth = whole("n", self.n, 1, MAX_N)
        lists = read_candidates(
            self.candidates, self.corpus, self.queries_file, depth, queries, needs_text=not self.replay
        )
        if isinstance(queries, int) and queries > len(lists):  # too large for a count, so it may be an id
            return [each for each in lists if each.query_id == self.queries] or lists
        return lists

    def judge(self) -> "TextJudge | Replay":
        """A model that is named beside a replay only counts its tokens."""
        from ..oracles.llm.replay import Replay

        if self.replay:
            return Replay(self.replay, self._model() if self.model or self.base_url else None)
        return self._model()

    def _model(self) -> "TextJudge":
        from ..api.models import llm_judge
        from ..corpora.opening import open_text

        names = inspect.signature(llm_judge).parameters.keys() - {"extra_body"}
        options = {name: value for name, value in vars(self).items() if name in names and value is not None}
        for name in options.keys() & {"template", "single_template", "set_template"}:
            with open_text(options[name]) as file:
                options[name] = file.read().rstrip("\n")
        if self.api_key_env is not None:
            options["api_key"] = os.environ.get(self.api_key_env, "").strip()
            if not options["api_key"]:  # what was typed is not repeated, since it may be the key itself
                raise InputError("--api-key-env takes the name of an environment variable, and that one is not set")
        return llm_judge(**options, extra_body=_json_object(self.extra_body or "{}"))

    def settings(self, lists: "list[CandidateList]", judge: Any) -> dict[str, Any]:
        """For the manifest. The digest covers the texts, wherever they came from."""
        import hashlib

        digest = hashlib.sha256()
        for each in lists:
            digest.update(json.dumps(vars(each)).encode())
        identity = {"replay": self.replay} if self.replay else judge.identity
        if self.replay and judge.tokens_of:
            identity["tokens_of"] = judge.tokens_of.identity
        return {
            "candidates": {"path": self.candidates, "corpus": self.corpus, "sha256": digest.hexdigest()},
            "queries": self.queries,
            "n": self.n,
            "judge": {name: value for name, value in identity.items() if name != "margins"},  # not known yet
        }

    def cost(self, calls: int, paid: int, tokens: int, seconds: float) -> str:
        if self.replay:
            return f"{calls:,} calls, replayed in {seconds:,.1f} seconds"
        return f"{calls:,} calls, {tokens:,} tokens, {seconds:,.1f} seconds; {paid:,} prompts were new to {self.store}"


def with_judging(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command, whose first parameter is a `Judging`, that class's fields as flags."""
    candidates, *shared = inspect.signature(Judging).parameters.values()
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(Judging(**{flag.name: values.pop(flag.name) for flag in (candidates, *shared)}), **values)

    flags = [candidates, *own, *shared]
    run.__signature__ = inspect.Signature(flags)  # pyright: ignore[reportAttributeAccessIssue]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def _json_object(text: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text), dict):
            return value
    except ValueError:
        pass
    raise InputError('--extra-body must be a JSON object, such as {"seed": 1}')
