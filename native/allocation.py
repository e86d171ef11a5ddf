"""Memory for kernels, which have no runtime of their own to allocate it. Python owns it all."""

import ctypes
from typing import Any

import numpy as np

from .buffers import Bytes, Longs, reinterpret
from .hints import keep_apart
from .kernels import Callback, inline, invoke, kernel
from .structs import Struct, struct

_LEAST = 1024  # elements: growing is slow, and small arrays are cheap


def padded(count: int, dtype: Any) -> np.ndarray:
    """Zeros on cache lines of their own, so that threads never write to a shared one."""
    size = count * np.dtype(dtype).itemsize
    block = np.zeros(size + 192, np.uint8)
    start = -block.ctypes.data % 64 + 64
    return block[start : start + size].view(dtype)


@struct
class Allocator(Struct):
    callback: int
    wanted: int  # bytes
    outgrown: Bytes  # to be freed at the next request
    granted: Bytes

    arena: Longs  # working arrays are cut from it, and the next run reuses it
    used: int


def serve_requests(allocator: Allocator, errors: list[BaseException]) -> object:
    """The caller keeps what is returned, which holds every block."""
    blocks: dict[int | None, np.ndarray | None] = {}

    def grant() -> None:
        outgrown = ctypes.addressof(allocator.outgrown.contents) if allocator.outgrown_size else None
        blocks[None] = blocks.pop(outgrown, None)
        allocator.set(granted=padded(allocator.wanted, np.uint8))
        blocks[allocator.held["granted"].ctypes.data] = allocator.held["granted"]

    callback = Callback(grant, errors)
    allocator.callback = callback.address
    return callback


@kernel
def replaced(allocator: Allocator, outgrown: Any, count: int) -> Any:
    """`count` zeros in place of a buffer, which can be read until the next request."""
    keep_apart()
    allocator.outgrown = reinterpret(outgrown, np.uint8)
    allocator.wanted = count * outgrown.itemsize
    invoke(allocator.callback, ())
    return reinterpret(allocator.granted, outgrown)


@inline
def with_room(allocator: Allocator, buffer: Any, count: int) -> Any:
    """The buffer, or a longer copy if it has fewer than `count` elements."""
    return buffer if count <= len(buffer) else _enlarged(allocator, buffer, count)


@kernel
def _enlarged(allocator: Allocator, buffer: Any, count: int) -> Any:
    keep_apart()
    longer = replaced(allocator, buffer, max(count, 2 * len(buffer), _LEAST))
    longer[: len(buffer)] = buffer
    return longer


@inline
def borrow(allocator: Allocator, size: int) -> Longs:
    """At least `size` bytes with arbitrary contents, until `used` is reset."""
    words = (size + 63) // 64 * 8  # whole cache lines, which vector loops want
    start = allocator.used
    allocator.used += words
    if allocator.used > len(allocator.arena):
        # The old arena is not given up, since this run still points into it.
        allocator.arena = replaced(allocator, allocator.arena[:0], 2 * allocator.used + _LEAST)
    return allocator.arena[start : start + words]
