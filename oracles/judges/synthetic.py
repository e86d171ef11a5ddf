"""The sampler of the synthetic judge. docs/simulator.md gives its equations."""

import math

import numpy as np

from ...native.buffers import Floats, Ints, Keys, Longs
from ...native.hints import folded_product, keep_apart, pick
from ...native.kernels import inline, kernel
from ...native.streams import bits, logistic, normal, uniform, upper, whole_normal
from ...native.structs import Key, Struct, struct
from ..log import prompt_at, reply_at
from ..prompt import pair_key, prompt_key
from .judge import JudgeState

_ITEMS, _QUERY, _CALLS, _CACHED, _HITS, _PROMPTS = range(6)


@struct
class SyntheticModel(Struct):
    signal: float
    lexical: float
    misread: float
    bias: float
    query_bias: float
    item_bias: float
    weak_bias: float
    cycles: float
    order_noise: float
    temperature: float
    saturation: float
    scale: float
    cache: float
    drift: float
    drift_calls: float

    prior: Floats
    unit: float  # margins are added up as whole numbers of it, which takes half as long as in floating point
    whole_cycles: int
    whole_order_noise: int
    misreadings: Floats
    leanings: Floats
    as_first: Longs  # what each candidate adds to a margin when shown first
    as_second: Longs
    key: Key
    pair_keys: Keys  # one a candidate; the product of two is their pair's draw
    this_bias: float  # on this query
    hidden_state: float


@kernel
def draw_synthetic(judge: JudgeState, model: SyntheticModel) -> None:
    key, relevance = judge.key, judge.relevance
    model.key = key
    query = bits(key, _QUERY)
    bias = model.this_bias = model.bias + model.query_bias * normal(query)
    model.hidden_state = normal(upper(query))
    items = bits(key, _ITEMS)
    per_unit = 1 / model.unit
    # In short loops, since a long one waits on each look-up in turn.
    for i in range(judge.n):
        model.pair_keys[i] = bits(items, i)
    for i in range(judge.n):
        model.misreadings[i] = normal(model.pair_keys[i])
    for i in range(judge.n):
        model.leanings[i] = normal(upper(model.pair_keys[i]))
    for i in range(judge.n):
        strength = model.signal * relevance[i] + model.lexical * model.prior[i] + model.misread * model.misreadings[i]
        lean = model.item_bias * model.leanings[i] - model.weak_bias * strength
        model.as_first[i] = np.int64((lean + bias) * per_unit) + np.int64(strength * per_unit)
        model.as_second[i] = np.int64(lean * per_unit) - np.int64(strength * per_unit)


@inline
def frozen_margins(model: SyntheticModel, a: int, b: int) -> tuple[int, int]:
    """With a shown first, and with b: the margin before fresh noise, saturation and scale, in `unit`s."""
    word = folded_product(model.pair_keys[a], model.pair_keys[b])
    cycle = pick(a < b, model.whole_cycles, -model.whole_cycles) * whole_normal(word)
    noise = model.whole_order_noise * whole_normal(upper(word))
    return model.as_first[a] + model.as_second[b] + noise + cycle, model.as_first[b] + model.as_second[
        a
    ] + noise - cycle


@kernel
def answer_synthetic(judge: JudgeState, model: SyntheticModel) -> None:
    log = judge.log
    for entry in range(log.heard, log.size):
        prompt, scores, call = prompt_at(log, entry), reply_at(log, entry), log.dropped + entry
        if len(prompt) == 2:
            scores[0], scores[1] = synthetic_margin(model, prompt[0], prompt[1], call), 0.0
        else:
            _score_each(model, prompt, scores, call)


@inline
def synthetic_margin(model: SyntheticModel, first: int, second: int, call: int) -> float:
    word, drift = _fresh_draw(model, pair_key(first, second), call)
    margin = frozen_margins(model, first, second)[0] * model.unit
    return _voiced(model, margin + (model.temperature * logistic(word) + drift))


@kernel
def _score_each(model: SyntheticModel, prompt: Ints, scores: Floats, call: int) -> None:
    """Any two scores of a set differ as the margin of a pair does, and the first place has a pair's advantage."""
    keep_apart()
    key, size = prompt_key(prompt), len(prompt)
    fresh, advantage = _fresh_draw(model, key, call)
    frozen, pair_noise = bits(bits(model.key, _PROMPTS), key), math.hypot(model.cycles, model.order_noise)
    if size == 1:
        # As a pair with a borderline passage, half way between grades 0 and 1.
        noise = pair_noise * normal(frozen) + model.temperature * logistic(fresh) + advantage
        scores[0] = _voiced(model, _strength(model, prompt[0]) - model.signal / 2 + noise)
        return
    total = 0.0
    for place, candidate in enumerate(prompt):
        gumbel = -math.log(-math.log(max(uniform(bits(fresh, place)), 1e-300)))
        noise = pair_noise / math.sqrt(2) * normal(bits(frozen, place)) + model.temperature * gumbel
        scores[place] = _strength(model, candidate) + noise
        total += scores[place]
        advantage += ((model.as_first[candidate] + model.as_second[candidate]) * model.unit - model.this_bias) / size
    scores[0] += advantage + model.this_bias
    centre = (total + advantage + model.this_bias) / size
    for place in range(size):
        scores[place] = _voiced(model, 2 * (scores[place] - centre)) / 2


@inline
def _strength(model: SyntheticModel, candidate: int) -> float:
    return ((model.as_first[candidate] - model.as_second[candidate]) * model.unit - model.this_bias) / 2


@inline
def _fresh_draw(model: SyntheticModel, prompt: int, call: int) -> tuple[Key, float]:
    """The random word behind a call's noise, and its drift. On a cache hit they are the prompt's own."""
    word = bits(bits(model.key, _CALLS), call)
    if model.drift > 0:
        kept = math.exp(-1 / model.drift_calls)
        model.hidden_state = kept * model.hidden_state + math.sqrt(1 - kept * kept) * normal(upper(word))
    state = model.hidden_state
    if model.cache > 0 and uniform(bits(bits(model.key, _HITS), call)) < model.cache:
        word = bits(bits(model.key, _CACHED), prompt)
        state = normal(upper(word))
    return word, model.drift * state


@inline
def _voiced(model: SyntheticModel, margin: float) -> float:
    if model.saturation > 0:
        margin = math.tanh(model.saturation * margin) / model.saturation
    return model.scale * margin
