"""Judges that run in this process, through transformers."""

import hashlib
import sys
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from transformers.utils.hub import cached_file

from ...support.errors import InputError, JudgeError
from .cuts import SEAM_TOKENS, CuttingJudge, Piece
from .devices import Passes, choose_device, choose_precision, device_errors
from .judge import Answer
from .prompts import Prompt, PromptFormat, fill, repeats
from .tokenizing import Labels, Tokenizer

CPU_BATCH, ACCELERATOR_BATCH = 16, 1024  # prompts between two saves
_MODEL_FILES = (".safetensors", ".json", ".model", ".jinja", ".txt")


class LocalJudge(CuttingJudge):
    """A model from the hub or a folder. Its weights load at the first prompt, so a stored run never needs them."""

    takes_turns = True

    def __init__(
        self, model: str, revision: str | None, form: PromptFormat, device: str, precision: str, batch_size: int | None
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        self.model, self.form = model, form
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        self.batch_size = batch_size or (CPU_BATCH if self.device.type == "cpu" else ACCELERATOR_BATCH)
        with _loading(model):
            self.revision = _resolve_revision(model, revision)
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model, **self._source)
        self._tokenizer = Tokenizer(self.tokenizer, model)
        self._labels: Labels = self._tokenizer.labels(*self._yes_and_no())
        self._largest_set = len(self._labels.letters)
        self._passes = Passes(self.device)
        self._running = threading.Lock()  # threads that share a judge take turns
        self._prepare()

    @property
    def identity(self) -> dict[str, Any]:
        # A folder is known by its contents, so that it can move.
        model = "folder" if Path(self.model).is_dir() else self.model
        return {"model": model, "revision": self.revision, "precision": self.precision, **self.form.identity}

    @cached_property
    def sizes(self) -> frozenset[int]:
        return super().sizes - (set() if self._labels.yes and self._labels.no else {1})

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Answer]]:
        encoded, sizes = self.encode(prompts), [len(prompt.passages) for prompt in prompts]
        with self._running, torch.inference_mode(), device_errors(self.device, self.model):
            logits = self._logits(encoded, sizes)
        if not np.isfinite(list(logits.values())).all():
            raise JudgeError(f"{self.model} gave a logit that is not finite, in {self.precision}")
        yield {
            at: Answer.from_labels(self._labels.read(logits[at], sizes[at]), sizes[at], len(encoded[at]))
            for at in sorted(logits)
        }

    def encode(self, prompts: Sequence[Prompt]) -> list[np.ndarray]:
        """The tokens that the model reads."""
        return self._encode(self.show(prompts), [len(prompt.passages) for prompt in prompts])

    @abstractmethod
    def _encode(self, texts: Sequence[str], sizes: Sequence[int]) -> list[np.ndarray]: ...

    @abstractmethod
    def _logits(self, encoded: list[np.ndarray], sizes: Sequence[int]) -> dict[int, np.ndarray]:
        """Those of the labels' tokens, by the prompt's position. Some are left out if the run stops."""

    @abstractmethod
    def _yes_and_no(self) -> tuple[list[str], list[str]]:
        """The spellings that count."""

    @abstractmethod
    def _prepare(self) -> None:
        """Complete the format, and refuse a model that cannot judge, before its weights are fetched."""

    def _fit_into(self, context: int, least: int = 0) -> None:
        room = context - self._count([fill(self.form.template, "", ["", ""])], 2)[0] - 2 * SEAM_TOKENS
        self.form = replace(self.form, room=max(room, least) // repeats(self.form.template, 2))

    def _cut(self, texts: Sequence[str], tokens: int, asked: bool) -> list[Piece]:
        return self._tokenizer.cut(texts, tokens)

    def _count(self, prompts: Sequence[str], size: int) -> list[int]:
        return [len(tokens) for tokens in self._encode(prompts, [size] * len(prompts))]

    @property
    def _source(self) -> dict[str, Any]:
        return {"trust_remote_code": False, "revision": None if Path(self.model).is_dir() else self.revision}

    def _load(self, kind: Any, dtype: Any) -> Any:
        with _loading(self.model):
            model, found = kind.from_pretrained(
                self.model, dtype=dtype, use_safetensors=True, output_loading_info=True, **self._source
            )
        if found["missing_keys"]:  # transformers would fill them with random numbers
            raise InputError(f"{self.model} lacks weights, among them {min(found['missing_keys'])}")
        return model.requires_grad_(False)


def read_config(model: str, revision: str | None) -> Any:
    with _loading(model):
        return transformers.AutoConfig.from_pretrained(model, revision=revision, trust_remote_code=False)


@contextmanager
def _loading(model: str) -> Iterator[None]:
    """Turn a failure into one line, keep bars out of logs, and hush a false alarm about Flan-T5's tied weights."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    if hide_bars := transformers.logging.is_progress_bar_enabled() and not (sys.stderr and sys.stderr.isatty()):
        transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the model {model}: {str(error).strip().splitlines()[0]}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        if hide_bars:
            transformers.logging.enable_progress_bar()


def _resolve_revision(model: str, revision: str | None) -> str:
    """A hub model's commit, or a digest of a folder's files."""
    if not Path(model).is_dir():
        return Path(str(cached_file(model, "config.json", revision=revision))).parent.name
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(model).iterdir() if path.suffix in _MODEL_FILES):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
