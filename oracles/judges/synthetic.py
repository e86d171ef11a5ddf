"""The sampler of the synthetic judge. docs/simulator.md gives its equations."""

import math

import numpy as np

from ...native.buffers import Floats, Ints, Keys, Longs
from ...native.hints import folded_product, keep_apart, pick, rarely
from ...native.kernels import inline, kernel
from ...native.streams import bits, logistic, normal, uniform, upper, whole_normal
from ...native.structs import Key, Struct, struct
from ..log import prompt_at, reply_at
from ..prompt import pair_key, prompt_key
from .judge import JudgeState

_ITEMS, _QUERY, _CALLS, _CACHED, _HITS, _PROMPTS, _GRADES, _SHAPE, _SINGLES, _SETS = range(10)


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
    first_grade: float
    grade_share: float
    top_misread: float
    query_spread: float
    skew: float
    query_skew: float
    single_shared: float
    single_misread: float
    single_bias: float
    single_query_bias: float
    single_scale: float
    single_noise: float
    set_shared: float
    set_misread: float

    shaped: bool  # strengths are more than a line in grade and rank with normal errors
    prior: Floats
    misread_by_rank: Floats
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
    this_spread: float
    this_skew: float
    hidden_state: float


@kernel
def draw_synthetic(judge: JudgeState, model: SyntheticModel) -> None:
    key, relevance = judge.key, judge.relevance
    model.key = key
    query = bits(key, _QUERY)
    model.this_bias = model.bias + model.query_bias * normal(query)
    model.hidden_state = normal(upper(query))
    items = bits(key, _ITEMS)
    # In short loops, since a long one waits on each look-up in turn.
    for i in range(judge.n):
        model.pair_keys[i] = bits(items, i)
    for i in range(judge.n):
        model.misreadings[i] = normal(model.pair_keys[i])
    for i in range(judge.n):
        model.leanings[i] = normal(upper(model.pair_keys[i]))
    if rarely(model.shaped):
        _draw_shaped(judge, model)
        return
    per_unit = 1 / model.unit
    for i in range(judge.n):
        strength = model.signal * relevance[i] + model.lexical * model.prior[i] + model.misread * model.misreadings[i]
        _set_strength(model, i, strength, per_unit)


@kernel
def _draw_shaped(judge: JudgeState, model: SyntheticModel) -> None:
    keep_apart()
    word, per_unit = bits(model.key, _SHAPE), 1 / model.unit
    model.this_spread = math.exp(model.query_spread * (normal(word) - model.query_spread))
    model.this_skew = math.tanh(model.skew + model.query_skew * normal(upper(word)))
    for i in range(judge.n):
        model.misreadings[i] = _with_its_grade(model, model.key, judge.relevance[i], model.misreadings[i])
    for i in range(judge.n):
        _set_strength(model, i, _bent(model, _reading(judge, model, i, model.misreadings[i])), per_unit)


@inline
def _with_its_grade(model: SyntheticModel, key: Key, relevance: float, own: float) -> float:
    """A standard normal misreading, part of which all of a query's candidates of this grade have."""
    common = normal(bits(bits(key, _GRADES), math.floor(relevance + 0.5)))
    return math.sqrt(1 - model.grade_share) * own + math.sqrt(model.grade_share) * common


@inline
def _reading(judge: JudgeState, model: SyntheticModel, candidate: int, misreading: float) -> float:
    relevance = judge.relevance[candidate]
    seen = model.signal * (relevance + model.first_grade * min(relevance, 1.0))
    return seen + model.lexical * model.prior[candidate] + model.misread_by_rank[candidate] * misreading


@inline
def _bent(model: SyntheticModel, reading: float) -> float:
    return model.this_spread * (reading + model.this_skew * abs(reading))


@inline
def _set_strength(model: SyntheticModel, candidate: int, strength: float, per_unit: float) -> None:
    lean = model.item_bias * model.leanings[candidate] - model.weak_bias * strength
    model.as_first[candidate] = np.int64((lean + model.this_bias) * per_unit) + np.int64(strength * per_unit)
    model.as_second[candidate] = np.int64(lean * per_unit) - np.int64(strength * per_unit)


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
        synthetic_reply(judge, model, prompt_at(log, entry), reply_at(log, entry), log.dropped + entry)


@inline
def synthetic_reply(judge: JudgeState, model: SyntheticModel, prompt: Ints, scores: Floats, call: int) -> None:
    if len(prompt) == 2:
        scores[0], scores[1] = _margin(model, prompt[0], prompt[1], call), 0.0
    else:
        _score_each(judge, model, prompt, scores, call)


@inline
def _margin(model: SyntheticModel, first: int, second: int, call: int) -> float:
    word, drift = _fresh_draw(model, pair_key(first, second), call)
    margin = frozen_margins(model, first, second)[0] * model.unit
    return _voiced(model, margin + (model.temperature * logistic(word) + drift))


@kernel
def _score_each(judge: JudgeState, model: SyntheticModel, prompt: Ints, scores: Floats, call: int) -> None:
    """Any two scores of a set differ as the margin of a pair does, and the first place has a pair's advantage."""
    keep_apart()
    key, size = prompt_key(prompt), len(prompt)
    fresh, advantage = _fresh_draw(model, key, call)
    frozen, pair_noise = bits(bits(model.key, _PROMPTS), key), math.hypot(model.cycles, model.order_noise)
    if size == 1:
        # As a pair with a borderline passage, half way between grades 0 and 1.
        noise = model.single_noise * (pair_noise * normal(frozen) + model.temperature * logistic(fresh)) + advantage
        reading = _read_anew(judge, model, prompt[0], _SINGLES, model.single_shared, model.single_misread)
        lead = model.single_bias + model.single_query_bias * normal(bits(bits(model.key, _SINGLES), _QUERY))
        borderline = model.signal * (1 + model.first_grade) / 2
        scores[0] = model.single_scale * _voiced(model, reading - borderline + lead + noise)
        return
    total = 0.0
    for place, candidate in enumerate(prompt):
        gumbel = -math.log(-math.log(max(uniform(bits(fresh, place)), 1e-300)))
        noise = pair_noise / math.sqrt(2) * normal(bits(frozen, place)) + model.temperature * gumbel
        reading = _read_anew(judge, model, candidate, _SETS, model.set_shared, model.set_misread)
        scores[place] = _bent(model, reading) + noise
        total += scores[place]
        advantage += ((model.as_first[candidate] + model.as_second[candidate]) * model.unit - model.this_bias) / size
    scores[0] += advantage + model.this_bias
    centre = (total + advantage + model.this_bias) / size
    for place in range(size):
        scores[place] = _voiced(model, 2 * (scores[place] - centre)) / 2


@inline
def _read_anew(
    judge: JudgeState, model: SyntheticModel, candidate: int, kind: int, shared: float, size: float
) -> float:
    """In another kind of prompt, whose misreadings are `size` times those of pairs and correlate by `shared`."""
    key = bits(model.key, kind)
    own = _with_its_grade(model, key, judge.relevance[candidate], normal(bits(bits(key, _ITEMS), candidate)))
    misreading = shared * model.misreadings[candidate] + math.sqrt(1 - shared * shared) * own
    return _reading(judge, model, candidate, size * misreading)


@inline
def strength_of(model: SyntheticModel, candidate: int) -> float:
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
