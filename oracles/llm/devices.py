"""Where a local model runs, in what precision, and how much of a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from ...support.errors import InputError, JudgeError
from .stopping import stop_signal

PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32}
CPU_TOKENS_A_PASS = 768  # more would push the activations out of the processor's cache
ACCELERATOR_TOKENS_A_PASS = 32768
CACHED_A_TOKEN = 4  # a pass may hold so many tokens of a prefix for each that it may read


class Passes:
    """Splits a batch into passes of like lengths. They are halved for good whenever memory runs out."""

    def __init__(self, device: torch.device) -> None:
        self.tokens = CPU_TOKENS_A_PASS if device.type == "cpu" else ACCELERATOR_TOKENS_A_PASS

    def run(
        self, prompts: Sequence[np.ndarray], forward: Callable[[list[np.ndarray]], torch.Tensor], cached: int = 0
    ) -> dict[int, np.ndarray]:
        """Each prompt's result by position, until the run stops. Each goes on from so many `cached` tokens."""
        order = np.argsort([-len(tokens) for tokens in prompts], kind="stable")
        results, done, stop = [], 0, stop_signal()
        while done < len(order) and not stop.is_set():
            longest = len(prompts[order[done]])
            width = max(longest, (cached + longest) // CACHED_A_TOKEN)
            rows = order[done : done + max(1, self.tokens // width)]
            try:
                results.append(forward([prompts[row] for row in rows]))
                done += len(rows)
            except RuntimeError as error:
                if len(rows) == 1 or not _is_out_of_memory(error):
                    raise
                self.tokens = len(rows) * width // 2
        # Read back only now, so that each pass is prepared while the device works on the last.
        return dict(zip(order.tolist(), (row for each in results for row in each.cpu().double().numpy()), strict=False))


def padded(prompts: Sequence[np.ndarray], device: torch.device, multiple: int = 1) -> tuple[torch.Tensor, torch.Tensor]:
    """Tokens padded on the right to a width that is a multiple of this, and their lengths."""
    lengths = np.array([len(tokens) for tokens in prompts], np.int64)
    is_real = np.arange(-(-lengths.max() // multiple) * multiple) < lengths[:, None]
    tokens = np.zeros(is_real.shape, np.int64)
    tokens[is_real] = np.concatenate(prompts)
    return torch.from_numpy(tokens).to(device), torch.from_numpy(lengths).to(device)


@contextmanager
def device_errors(device: torch.device, model: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise JudgeError(f"{model} cannot run on {device}: {str(error).partition(chr(10))[0]}") from error
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
        raise JudgeError(f"{device} has too little memory for {model} and one prompt") from None


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # each back end has its own way to be absent
        raise InputError(f"PyTorch finds no device {name} here: {str(error).partition(chr(10))[0]:.200}") from None


def choose_precision(name: str, device: torch.device) -> str:
    if name in PRECISIONS:
        return name
    if name != "auto":
        why = ": T5 overflows in it" if name in ("fp16", "float16") else ""
        raise InputError(f"precision must be auto, bf16 or fp32, not {name!r}{why}")
    # Emulated bf16 is slower than fp32.
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "fp32"


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Apple's back end and the CPU's raise a plain RuntimeError."""
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return said or isinstance(error, torch.OutOfMemoryError)
