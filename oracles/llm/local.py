"""Judges that run in this process, through transformers."""

import hashlib
import math
import re
import sys
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from transformers.utils.hub import cached_file

from ...support.errors import InputError, JudgeError
from .cuts import CuttingJudge, Piece, well_formed
from .judge import Answer
from .prompts import ANSWERS, Prompt, PromptFormat, defuser

PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32}
CPU_PROMPTS_A_PASS = 4  # more would push the activations out of the processor's cache
LONGEST_TOKEN = 100  # characters
SEAM_TOKENS = 8  # a text can take more tokens in its place in the template than alone
_MODEL_FILES = (".safetensors", ".json", ".model", ".jinja", ".txt")


class LocalJudge(CuttingJudge):
    """A model from the hub or a folder. Its weights load at the first prompt, so a stored run never needs them."""

    def __init__(
        self, model: str, revision: str | None, form: PromptFormat, device: str, precision: str, batch_size: int | None
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        self.model, self.form = model, form
        self.device = _choose_device(device)
        self.precision = _choose_precision(precision, self.device)
        self.batch_size = batch_size or (16 if self.device.type == "cpu" else 64)
        with _loading(model):
            self.revision = _resolve_revision(model, revision)
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model, **self._source)
        self._defuse = defuser(re.escape(token) for token in self._control_tokens())
        self._tokenize = lru_cache(maxsize=16384)(self._tokenize)
        self._running = threading.Lock()  # threads that share a judge take turns
        self._prepare()

    @property
    def identity(self) -> dict[str, Any]:
        # A folder is known by its contents, so that it can move.
        model = "folder" if Path(self.model).is_dir() else self.model
        return {"model": model, "revision": self.revision, "precision": self.precision, **asdict(self.form)}

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Answer]]:
        encoded = [self.encode(prompt) for prompt in prompts]
        try:
            with self._running, torch.no_grad():
                margins = self._margins(encoded)
        except torch.cuda.OutOfMemoryError:
            raise JudgeError(f"{self.device} ran out of memory: lower the batch size from {self.batch_size}") from None
        if not all(map(math.isfinite, margins)):
            raise JudgeError(f"{self.model} gave a logit that is not finite, in {self.precision}")
        yield {
            at: Answer(margin, len(tokens)) for at, (margin, tokens) in enumerate(zip(margins, encoded, strict=True))
        }

    def encode(self, prompt: Prompt) -> list[int]:
        """The tokens that the model reads."""
        return self._encode(self.show(prompt))

    @abstractmethod
    def _encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def _margins(self, encoded: list[list[int]]) -> list[float]: ...

    @abstractmethod
    def _prepare(self) -> None:
        """Complete the format, and refuse a model that cannot judge, before its weights are fetched."""

    def _room_in(self, context: int) -> int:
        return context - len(self._encode(self.form.fill(Prompt("", "", "")))) - SEAM_TOKENS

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

    def _control_tokens(self) -> list[str]:
        added = [token for token in self.tokenizer.get_added_vocab() if len(token.strip()) > 1]
        return sorted({*added, *self.tokenizer.all_special_tokens})

    def _cut(self, text: str, tokens: int, asked: bool) -> Piece:
        start = text[: LONGEST_TOKEN * tokens]  # no tokenizer need read a whole book
        safe, ends, unknown = self._tokenize(start)
        if len(ends) > tokens:
            safe = safe[: ends[tokens - 1]]
        lost = "".join(safe[begin:end] for begin, end in unknown).strip()
        return Piece(safe, min(len(ends), tokens), len(ends) > tokens or len(start) < len(text), lost)

    def _tokenize(self, text: str) -> tuple[str, np.ndarray, list[tuple[int, int]]]:
        """The text made safe, where each of its tokens ends, and the spans that become `<unk>`."""
        text = well_formed(text)
        # Normalise first: T5's tokenizer would turn full-width brackets into a control token.
        if (normalizer := self.tokenizer.backend_tokenizer.normalizer) is not None:
            normal = normalizer.normalize_str(text)
            text = normal if self._defuse(normal) != normal else text
        text = self._defuse(text)
        found = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        spans, unknown = found.offset_mapping, self.tokenizer.unk_token_id
        lost = [span for span, token in zip(spans, found.input_ids, strict=True) if token == unknown]
        return text, np.array([end for _, end in spans], np.int32), lost

    @cached_property
    def _labels(self) -> tuple[list[int], tuple[int, int]]:
        """The tokens that both answers start with, and the two where they part."""
        first, second = (self.tokenizer.encode(answer, add_special_tokens=False) for answer in ANSWERS)
        for at, labels in enumerate(zip(first, second, strict=False)):
            if labels[0] != labels[1]:
                return first[:at], labels
        raise InputError(f"the tokenizer of {self.model} cannot tell {ANSWERS[0]!r} from {ANSWERS[1]!r}")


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


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {name} here")
    return device


def _choose_precision(name: str, device: torch.device) -> str:
    if name in PRECISIONS:
        return name
    if name != "auto":
        why = ": T5 overflows in it" if name in ("fp16", "float16") else ""
        raise InputError(f"precision must be auto, bf16 or fp32, not {name!r}{why}")
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    # Emulated bf16 is slower than fp32.
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
