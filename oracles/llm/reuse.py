"""What a store holds from other judges: take over the answers that are this judge's too, and explain the rest."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...corpora.lists import CandidateList
from .judge import TextJudge
from .judgement import Judgement, Key, digest
from .prompts import Prompt
from .store import Store

SAMPLED_PAIRS = 20  # of each list, under each other judge


class Reuse:
    def __init__(self, judge: TextJudge, number: int, store: Store) -> None:
        self._judge, self._number, self._store = judge, number, store
        self._others = {other: identity for other, identity in store.judges().items() if other != number}
        self._with_margins = set(filter(store.has_margins, self._others))
        self._unused: dict[int, str] = {}
        self._explained: set[int] = set()

    def find(self, prompts: Mapping[Key, Prompt]) -> dict[Key, Judgement]:
        """Answers that this judge may call its own. Why any other is of no use is kept for `explain`."""
        found: dict[Key, Judgement] = {}
        unused: dict[Key, dict[int, str]] = {}
        for other, identity in self._others.items():
            for key, judgement in self._store.get(other, prompts.keys() - found.keys()).items():
                if judgement.unanswered:
                    continue
                if reason := self._unlike(other, identity, prompts[key]):
                    unused.setdefault(key, {})[other] = reason
                elif self._judge.has_margins or judgement.margin is None:
                    found[key] = judgement
                else:
                    found[key] = judgement._replace(margin=float(np.sign(judgement.margin)))
        for key in unused.keys() - found.keys():
            self._unused |= unused[key]
        return found

    def look_ahead(self, lists: Sequence[CandidateList]) -> None:
        """Most algorithms choose prompts as they go, so try some that the other judges were asked about these lists."""
        for each in lists if self._others else ():
            texts = dict(zip(map(str, each.doc_ids), each.passages, strict=False))
            prompts = [
                Prompt(each.query, texts[first], texts[second])
                for other in self._others.keys() - self._unused.keys()
                for first, second in self._store.pairs_asked(other, str(each.query_id), SAMPLED_PAIRS)
                if first in texts and second in texts
            ]
            keyed: dict[Key, Prompt] = {(digest(prompt), 0): prompt for prompt in prompts}
            self.find({key: keyed[key] for key in keyed.keys() - self._store.get(self._number, keyed).keys()})

    def explain(self) -> None:
        """Call it before paying."""
        for other in sorted(self._unused.keys() - self._explained):
            self._explained.add(other)
            warnings.warn(
                f"{self._store.path} holds answers to these prompts that this run will not use, because they come "
                f"from {self._unused[other]} (judge {other}, {self._others[other].get('model', 'unnamed')})",
                stacklevel=2,
            )

    def _unlike(self, other: int, identity: Mapping[str, Any], prompt: Prompt) -> str | None:
        lacks_margins = self._judge.has_margins and other not in self._with_margins
        return self._judge.unlike(identity, prompt) or ("a judge that gave verdicts only" if lacks_margins else None)
