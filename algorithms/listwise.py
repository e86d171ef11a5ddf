"""A sliding window, sorted by the likelihood of its labels (Zhuang et al. 2024)."""

from ..native.kernels import kernel
from ..native.lists import count_up, sort_top
from ..native.structs import Struct, struct
from .duel import Duel


@struct
class Listwise(Struct):
    window: int
    step: int
    passes: int  # 0 for as many as carry k candidates to the top


@kernel
def listwise(duel: Duel, options: Listwise) -> None:
    order, latest = count_up(duel.ints(duel.n), 0), duel.floats(duel.n)
    duel.list_the_rest(order, False)
    size = min(options.window, duel.n)
    step = min(options.step, size - 1)
    carried = size - step if duel.hears_margins else 1
    for _ in range(options.passes or (duel.k + carried - 1) // carried):
        for start in range(duel.n - size, -step, -step):
            window = order[max(start, 0) :][:size]
            for place, score in enumerate(duel.compare(window.rows(size))[0]):
                latest[window[place]] = score
            sort_top(window, latest, size)
