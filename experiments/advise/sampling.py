"""Measuring a real judge for `advise`: a sample of its answers on the labelled queries, and the twin fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...api.judging import check_lists, check_sizes
from ...api.models import as_text_judge
from ...api.plans import resolve_algorithm
from ...api.recording import MAX_CALLS, record
from ...corpora.candidates import read_candidates
from ...corpora.lists import CandidateList
from ...oracles.llm.designs import draw_sample
from ...oracles.llm.judge import TextJudge
from ...oracles.llm.serving import StorePath
from ...oracles.prompt import Lengths
from ...sim.calibration.design import MAX_CANDIDATES
from ...sim.calibration.fit import Fit
from ...sim.collection import Collection, load_world
from ...sim.engine.identity import digest
from ...support.errors import InputError
from ...support.limits import MAX_N, whole
from ...support.progress import say
from ..framework.study import Case

CALLS_A_QUERY = 100
_FEWEST_CALLS, _USUALLY_AT_MOST = 100, 5_000
_OTHER_KINDS = {"singles": ({1}, 0.2), "sets": ({3, 4}, 0.1)}  # the sizes that it takes, and its share of the calls
_WORDS = {"triples": "pairs", "singles": "single passages", "sets": "sets of three"}


@dataclass(frozen=True)
class Sample:
    """What is to be asked. Making one checks everything and pays for nothing."""

    judge: TextJudge
    lists: list[CandidateList]
    world: Collection
    calls: dict[str, int]  # by design
    store: StorePath

    @classmethod
    def of(cls, judge: Any, lists: Any, qrels: Any, n: int, calls: int | None, store: StorePath) -> "Sample":
        if judge is None or lists is None or qrels is None:
            raise InputError("to measure a real judge, give judge, lists (candidates with their texts) and qrels")
        depth = min(whole("n", n, 1, MAX_N), MAX_CANDIDATES)
        if not (isinstance(lists, list | tuple) and lists and all(isinstance(it, CandidateList) for it in lists)):
            lists = read_candidates(lists, depth=n)
        world = load_world(lists, qrels, name="your lists")
        labelled = set(world.query_ids)
        kept = [replace(it, passages=it.passages[:depth]) for it in lists if str(it.query_id) in labelled]
        check_lists(kept, needs_text=True)
        usual = min(CALLS_A_QUERY * len(kept), _USUALLY_AT_MOST)
        calls = whole("calls", usual if calls is None else calls, _FEWEST_CALLS, MAX_CALLS)
        if not isinstance(judge := as_text_judge(judge, store is not None), TextJudge):
            raise InputError("a replay cannot answer new prompts: give its file to calibrate, and the fit as the judge")
        check_sizes(judge, {2})
        others = {name: int(share * calls) for name, (sizes, share) in _OTHER_KINDS.items() if sizes <= judge.sizes}
        return cls(judge, kept, world, {"triples": calls - sum(others.values()), **others}, store)

    @property
    def settings(self) -> dict[str, Any]:
        """For the manifest, in place of a simulated judge's."""
        identity = {name: value for name, value in self.judge.identity.items() if name != "margins"}  # not known yet
        texts = digest([[each.query, each.passages] for each in self.lists])
        name = f"a twin of {identity.get('model') or 'the served model'}".replace("of own", "of your function")
        return {"judge": name, "judge_parameters": identity, "sample": self.calls, "texts": texts}

    def fit(self, case: Case) -> tuple[Fit | None, str]:
        """The twin, or None if the judge always says the same; and what it cost, in words."""
        from ...sim.calibration.calibrate import calibrate  # loads JAX

        for spec in case.algorithms:
            check_sizes(self.judge, set(resolve_algorithm(spec).algorithm.shows))
        say(self._price(case.seed))
        tables = [
            record(self.lists, self.judge, calls, design, case.seed, self.store, case.engine.show)
            for design, calls in self.calls.items()
        ]
        calls, paid = sum(map(len, tables)), sum(table.attrs["paid"] for table in tables)
        spent = (
            f"The twin is fitted to {calls:,} calls on {len(self.lists):,} labelled queries. "
            f"{paid:,} of those calls were paid for now."
        )
        if len(tables[0]["margin"].dropna().unique()) == 1:
            return None, f"{spent} The judge gave every pair the same answer."
        judgements = pd.concat(tables, ignore_index=True)
        judgements.attrs["has_margins"] = tables[0].attrs["has_margins"]
        # A ranker hears each prompt's first answer and keeps it, so even a judge that samples is frozen.
        return calibrate(judgements, self.world, {"temperature": 0}), spent

    def _price(self, seed: int) -> str:
        sizes = [len(each.passages) for each in self.lists]
        asked = {design: draw_sample(sizes, [design], calls, seed) for design, calls in self.calls.items()}
        lengths = [self.judge.lengths(each.query, each.passages) for each in self.lists]
        tokens = sum(_tokens(lengths[number], shown) for own in asked.values() for number, (shown, _) in own)
        kinds = ", ".join(f"{len(own):,} on {_WORDS[design]}" for design, own in asked.items())
        kept = f"Those already in {self.store} are free." if self.store else "With no store, none of them is kept."
        calls = sum(map(len, asked.values()))
        return f"Measuring the judge takes {calls:,} calls ({kinds}), about {tokens:,} tokens. {kept}"


def _tokens(lengths: Lengths, shown: Sequence[int]) -> int:
    further = lengths.further_template * (len(shown) - 2)
    template = lengths.single_template if len(shown) == 1 else lengths.pair_template + further
    return int(template + lengths.query_tokens + np.take(lengths.lengths, shown).sum())
