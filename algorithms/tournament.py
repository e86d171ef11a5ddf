"""Selection by a tournament tree."""

from ..native.kernels import kernel
from ..native.lists import count_up, power_of_two
from .duel import NOBODY, Duel


@kernel
def tournament(duel: Duel) -> None:
    """One knockout of everyone. After each winner leaves, only the matches on its path are played again."""
    level = leaves = power_of_two(duel.n)
    tree = duel.ints(2 * leaves)  # node i holds the winner of nodes 2i and 2i + 1
    tree[:] = NOBODY
    count_up(tree[leaves : leaves + duel.n], 0)
    while level > 1:
        for match, winner in enumerate(duel.winners(tree[level : 2 * level])):
            tree[level // 2 + match] = winner
        level //= 2
    for rank in range(duel.k):
        duel.place(tree[1])
        node = leaves + tree[1]
        tree[node] = NOBODY
        while node > 1 and rank + 1 < duel.k:
            node //= 2
            match = tree[2 * node : 2 * node + 2]
            tree[node] = match[1] if match[0] == NOBODY else duel.winners(match)[0]
