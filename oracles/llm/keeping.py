"""Where one run finds the answers that it need not pay for, and leaves those that it did: a store, or memory."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ...corpora.lists import CandidateList
from .judge import TextJudge
from .judgement import Judgement, Key, Names, Request, digest
from .reuse import Reuse
from .store import Store

NAMES_HELD = 10_000


class InMemory:
    """Holds a query's answers until the last list with that query is done."""

    def __init__(self, lists: Sequence[CandidateList]) -> None:
        self._lists_left = Counter(each.query for each in lists)
        self._known: dict[str, dict[Hashable, Judgement]] = {}

    def key(self, request: Request) -> Any:
        return request.prompt, request.replicate

    def recall(self, requests: Sequence[Request], keys: Sequence[Any]) -> dict[Any, Judgement]:
        return {key: found for key in keys if (found := self._known.get(key[0][0], {}).get(key))}

    def claim(self, keys: Iterable[Any], limit: int) -> AbstractContextManager[list[Any]]:
        return nullcontext(list(itertools.islice(keys, limit)))

    def answered_since(self, keys: Sequence[Any]) -> dict[Any, Judgement]:
        return {}

    def keep(self, judgements: dict[Any, Judgement]) -> dict[Any, Judgement]:
        for key, judgement in judgements.items():
            self._known.setdefault(key[0][0], {})[key] = judgement
        return judgements

    def finish(self, each: CandidateList) -> None:
        self._lists_left[each.query] -= 1
        if not self._lists_left[each.query]:
            self._known.pop(each.query, None)

    def register(self, judge: TextJudge) -> None:
        pass


class InStore:
    def __init__(self, store: Store, lists: Sequence[CandidateList]) -> None:
        self._store, self._lists, self._number = store, lists, 0
        # What cost nothing is written with the next answer that did.
        self._names: list[tuple[Names, bytes]] = []
        self._reused: dict[Key, Judgement] = {}

    def register(self, judge: TextJudge) -> None:
        """Call it first, and again if the judge's identity changes."""
        self._reused.clear()
        self._number = self._store.register(judge.identity, judge.has_margins)
        self._reuse = Reuse(judge, self._number, self._store)
        self._reuse.look_ahead(self._lists)

    def key(self, request: Request) -> Key:
        return digest(request.prompt), request.replicate

    def recall(self, requests: Sequence[Request], keys: Sequence[Key]) -> dict[Key, Judgement]:
        asked = list(zip(keys, requests, strict=True))
        self._names += [(request.names, key[0]) for key, request in asked]
        stored = self._store.get(self._number, keys)
        reused = self._reuse.find({key: request.prompt for key, request in asked if key not in stored})
        self._reused |= reused
        if len(self._names) > NAMES_HELD:
            self.keep({})
        return stored | reused

    def claim(self, keys: Iterable[Key], limit: int) -> AbstractContextManager[list[Key]]:
        return self._store.claim(self._number, keys, limit)

    def answered_since(self, keys: Sequence[Key]) -> dict[Key, Judgement]:
        """By another thread or process. Call it with the keys claimed, just before paying for the rest."""
        stored = self._store.get(self._number, keys)
        if len(stored) < len(keys):
            self._reuse.explain()
        return stored

    def keep(self, judgements: Mapping[Key, Judgement]) -> Mapping[Key, Judgement]:
        """Return what the store now holds for these prompts, where the first answer stands."""
        all_new = self._store.put(self._number, {**self._reused, **judgements}, self._names)
        self._reused.clear()
        self._names.clear()
        return judgements if all_new else self._store.get(self._number, judgements)

    def finish(self, each: CandidateList) -> None:
        pass
