"""Which prompts a run has paid for, and where their replies are."""

import numpy as np

from ..native.allocation import Allocator, padded, replaced, with_room
from ..native.buffers import Bytes, Ints, Longs
from ..native.hints import folded_product, keep_apart, pick, rarely
from ..native.kernels import inline, kernel
from ..native.structs import Struct, struct
from .prompt import pair_key, prompt_key

_MOST_FOR_TABLE, _MOST_FOR_MARKS = 256, 2048  # candidates; a longer list's pairs are hashed like other prompts
_SLOTS_PER_PROMPT = 8  # at least, which keeps collisions rare
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@struct
class Memory(Struct):
    """A prompt's cell holds the epoch plus its entry in the log. Lower values are of earlier runs: none is cleared."""

    remembers: bool
    epoch: int
    stamp: int  # the epoch, or so low that nothing is remembered

    stride: int
    table: Ints  # a cell for every pair
    marks: Bytes  # in its place where no entry is wanted, since the table would crowd the processor's cache
    mark: int  # this run's
    mark_stamp: int  # the mark, or 0 if nothing is remembered
    slots: Ints  # a hash table of the epoch plus a place in the next two
    keys: Longs
    cells: Ints
    filled: int


def prepare_memory(memory: Memory, n: int, remembers: bool) -> None:
    memory.set(remembers=remembers, stride=n * remembers, mark=1)
    for name, dtype, most in (("table", np.int32, _MOST_FOR_TABLE), ("marks", np.uint8, _MOST_FOR_MARKS)):
        if n <= most or not remembers:
            memory.set(**{name: padded((memory.stride + 1) * n + 1, dtype)})


@inline
def forget(memory: Memory, calls: int) -> None:
    """Of the last run, which made that many calls."""
    memory.epoch += calls + memory.filled + 1
    if memory.epoch > 2**30:
        memory.epoch = 1
        memory.table[:] = 0
        memory.slots[:] = 0
    memory.stamp = memory.epoch if memory.remembers else -(2**31)
    memory.mark, memory.filled = memory.mark % 255 + 1, 0
    memory.mark_stamp = memory.mark * memory.remembers
    if memory.mark == 1:
        memory.marks[:] = 0


@inline
def pair_cell(memory: Memory, allocator: Allocator, first: int, second: int) -> Ints:
    if rarely(not len(memory.table)):
        return _hashed_cell(memory, allocator, pair_key(first, second))
    return memory.table[first * memory.stride + second :]


@inline
def mark_pair(memory: Memory, allocator: Allocator, first: int, second: int) -> bool:
    """Whether it is new. From now on it is not."""
    if rarely(not len(memory.marks)):
        return _mark_in_block(memory, allocator, first, second)
    cell = memory.marks[first * memory.stride + second :]
    new = cell[0] != memory.mark
    cell[0] = memory.mark_stamp
    return new


@kernel
def _mark_in_block(memory: Memory, allocator: Allocator, first: int, second: int) -> bool:
    """A cell has a bit for each of 4 x 4 neighbours in each order, so a sort's questions seldom leave the cache."""
    keep_apart()
    early, late = min(first, second), max(first, second)
    cell = _hashed_cell(memory, allocator, pair_key(early >> 2, late >> 2))
    bit = 1 << 16 * (first < second) + 4 * (early & 3) + (late & 3)
    new = cell[0] & bit == 0
    cell[0] |= bit
    return new


@inline
def cell_of(memory: Memory, allocator: Allocator, prompt: Ints) -> Ints:
    return _hashed_cell(memory, allocator, prompt_key(prompt)) if memory.remembers else memory.table


@inline
def is_new(memory: Memory, cell: Ints) -> bool:
    return cell[0] < memory.epoch


@inline
def recall(memory: Memory, cell: Ints, next_entry: int) -> int:
    """The entry that answers a prompt: the one remembered, or else the next, which is remembered from now on."""
    entry = pick(is_new(memory, cell), next_entry, cell[0] - memory.epoch)
    cell[0] = memory.stamp + entry
    return entry


@kernel
def _hashed_cell(memory: Memory, allocator: Allocator, key: int) -> Ints:
    keep_apart()
    if rarely(_SLOTS_PER_PROMPT * memory.filled >= len(memory.slots)):
        _double(memory, allocator)
    slot, place = _slot_for(memory, key), memory.filled
    memory.keys[place], memory.cells[place] = key, 0  # overwritten next, if it is known
    memory.filled += is_new(memory, slot)
    place = pick(is_new(memory, slot), place, slot[0] - memory.epoch)
    slot[0] = memory.epoch + place
    return memory.cells[place:]


@kernel
def _double(memory: Memory, allocator: Allocator) -> None:
    keep_apart()
    memory.slots = replaced(allocator, memory.slots, max(2 * len(memory.slots), 4096))
    memory.keys = with_room(allocator, memory.keys, len(memory.slots) // _SLOTS_PER_PROMPT)
    memory.cells = with_room(allocator, memory.cells, len(memory.keys))
    for place in range(memory.filled):
        _slot_for(memory, memory.keys[place])[0] = memory.epoch + place


@inline
def _slot_for(memory: Memory, key: int) -> Ints:
    slots, mask = memory.slots, len(memory.slots) - 1
    at = np.int64(folded_product(np.uint64(key), _SCRAMBLE)) & mask
    while not is_new(memory, slots[at:]) and memory.keys[slots[at] - memory.epoch] != key:
        at = at + 1 & mask
    return slots[at:]
