"""Forward passes on made-up weights: what they dispatch, how they are sized, and which prompts share a prefix."""

import contextvars
import threading

import numpy as np
import pytest

import duelrank
from duelrank.oracles.llm.stopping import STOP

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from duelrank.oracles.llm.devices import Passes, device_errors  # noqa: E402
from duelrank.oracles.llm.prefixes import group_by_prefix  # noqa: E402
from duelrank.oracles.llm.t5_forward import T5Forward  # noqa: E402

CPU, META = torch.device("cpu"), torch.device("meta")
START, LABELS = [0, 5, 6], [7, 8, 9]


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
    config = transformers.T5Config(feed_forward_proj="gated-gelu", **sizes)
    return transformers.T5ForConditionalGeneration(config).eval().requires_grad_(False)


def prompts(*lengths):
    random = np.random.default_rng(0)
    return [random.integers(50, size=length) for length in lengths]


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.names.append(str(function))
        return function(*arguments, **options or {})


@pytest.mark.parametrize("as_on_cpu", [True, False])
def test_both_layouts_match_transformers(model, as_on_cpu):
    forward, batch = T5Forward(model, START, LABELS, torch.float32, CPU), prompts(3, 300, 17, 1)
    forward.on_cpu = as_on_cpu
    start = torch.tensor([START])
    expected = torch.cat([model(torch.tensor(each[None]), decoder_input_ids=start).logits for each in batch])
    assert forward(batch).numpy() == pytest.approx(expected[..., LABELS].numpy(), abs=1e-4)
    assert forward(batch, with_prefix=False).numpy() == pytest.approx(expected[:, :1, LABELS].numpy(), abs=1e-4)


@pytest.mark.parametrize("device", [CPU, META])
def test_a_pass_takes_the_same_operations_for_any_batch(model, device):
    """The meta device holds no numbers, so a pass that read one back, or left a tensor on the host, would fail."""
    forward, names = T5Forward(model, START, LABELS, torch.bfloat16, device), []
    for batch in (prompts(20, 9), prompts(*range(5, 69))):
        with Operations() as operations:
            logits = forward(batch)
        assert logits.shape == (len(batch), 3, 3) and logits.device == device
        names.append(operations.names)
    assert names[0] == names[1]


def test_an_accelerator_gets_fused_attention_with_an_aligned_bias(model, monkeypatch):
    fused, biases = torch.nn.functional.scaled_dot_product_attention, []

    def watch(*parts, attn_mask, scale):
        biases.append(attn_mask)
        return fused(*parts, attn_mask=attn_mask, scale=scale)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watch)
    T5Forward(model, START, LABELS, torch.bfloat16, META)(prompts(20, 9))
    assert [(bias.stride()[-2:], bias.dtype) for bias in biases] == [((32, 1), torch.bfloat16)] * 2


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("no room"), RuntimeError("MPS backend out of memory")])
def test_passes_are_sorted_and_shrink_until_they_fit(error):
    def forward(rows):
        tried.append([len(each) for each in rows])
        if len(rows) * len(rows[0]) > room:
            raise error
        return torch.tensor(tried[-1])

    lengths, passes, tried, room = np.random.default_rng(0).permutation(np.arange(1, 101)), Passes(META), [], 700
    assert passes.run(prompts(*lengths), forward) == dict(enumerate(lengths))
    assert tried[0] == list(range(100, 0, -1)) and [len(rows) for rows in tried[:5]] == [100, 50, 25, 12, 6]
    tried.clear()
    passes.run(prompts(*lengths), forward)
    assert all(len(rows) * rows[0] <= room for rows in tried)
    with pytest.raises(duelrank.JudgeError, match="too little memory"), device_errors(META, "t5"):
        passes.run(prompts(701, 5), forward)


def test_no_pass_starts_once_the_run_is_stopped():
    def run():
        STOP.set(stop := threading.Event())
        return Passes(CPU).run(prompts(5, 700, 600), lambda rows: stop.set() or torch.ones(len(rows)))

    assert contextvars.copy_context().run(run) == {1: 1}


def test_any_device_is_taken_when_asked():
    judge = duelrank.llm_judge("google/flan-t5-small", device="meta")
    assert (judge.device, judge.precision, judge.batch_size) == (META, "fp32", 1024)
    with pytest.raises(duelrank.JudgeError, match="cannot run on meta: Cannot copy out"):
        judge.margins("q", [("a", "b")])


def test_an_anchor_shown_first_is_read_once():
    opening, anchor, *others = prompts(40, 80, *[30] * 6)
    others = [np.append(60 + number, each) for number, each in enumerate(others)]
    batch = [
        np.concatenate([opening, *((anchor, each) if at % 2 else (each, anchor))]) for at, each in enumerate(others)
    ]
    assert [(shared, sorted(rows)) for shared, rows in group_by_prefix(batch, 32)] == [
        (120, [1, 3, 5]),
        (40, [0, 2, 4]),
    ]
    assert [(shared, len(rows)) for shared, rows in group_by_prefix(batch, 4096)] == [(0, 6)]


def test_every_prompt_is_in_one_group_whose_prefix_it_has():
    random = np.random.default_rng(0)
    for _ in range(200):
        batch = [random.integers(2, size=random.integers(1, 7)) for _ in range(random.integers(1, 20))]
        groups = group_by_prefix(batch, random.integers(3))
        assert sorted(row for group in groups for row in group.rows) == list(range(len(batch)))
        for shared, rows in groups:
            assert len({batch[row][:shared].tobytes() for row in rows}) == 1
            assert min(len(batch[row]) for row in rows) > shared
