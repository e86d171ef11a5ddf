"""Simulated tokens against T5's own count of the prompts that they stand for."""

import pytest

import duelrank
from duelrank.api.settings import make_setting
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.tokens import estimate_tokens, tally
from duelrank.oracles.prompt import PASSAGE_CUT, QUERY_CUT
from duelrank.sim.engine.identity import Identities
from duelrank.sim.tracing import trace

SINGLE = "Passage: {1}\nQuery: {0}\nIs the passage relevant to the query? Answer 'yes' or 'no'"
PAIR = (
    'Given a query "{}", which of the following two passages is more relevant to the query?\n\n'
    'Passage A: "{}"\n\nPassage B: "{}"\n\nOutput Passage A or Passage B:'
)
THREE = (
    'Given a query "{}", which of the following passages is the most relevant one to the query?\n\n'
    'Passage A: "{}"\n\nPassage B: "{}"\n\nPassage C: "{}"\n\n'
    "Output only the passage label of the most relevant passage:"
)
TEMPLATES = {1: SINGLE, 2: PAIR, 3: THREE}
N = 12


def test_what_is_counted():
    assert tally(["", " a  B1.\né中", "x\ud800"]).tolist() == [[0] * 6, [3, 1, 1, 1, 1, 2], [1, 1, 0, 0, 1, 0]]
    assert estimate_tokens([]).tolist() == []


def small_world(query="why " * 5, last="word " * 500, depth=None):
    texts = {"a": "word " * 10, "b": "word " * 20, "c": last}
    return duelrank.load_world({"q": list(texts)}, {"q": ["a"]}, texts, {"q": query}, depth)


def single_prompts(world):
    return duelrank.simulate("pointwise", "one-way", world=world, budgets=None, trials=1)["tokens"][0]


def test_a_world_is_charged_for_its_own_texts_as_far_as_they_are_shown():
    query, a, b = estimate_tokens(["why " * 5, "word " * 10, "word " * 20])
    assert single_prompts(small_world()) == 3 * (27 + query) + a + b + PASSAGE_CUT
    assert single_prompts(small_world("why " * 99)) == 3 * (27 + QUERY_CUT) + a + b + PASSAGE_CUT
    assert single_prompts(small_world(depth=2)) == 3 * (27 + query) + a + b + round((a + b) / 2)


def test_a_digest_follows_the_lengths():
    worlds = small_world(), small_world(), small_world(query="why"), small_world(last="word")
    assert len({Identities().of(make_setting("heap", world=world, trials=1)) for world in worlds}) == 3


@pytest.fixture(scope="module")
def tokenizer():
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained("google/flan-t5-small")


def real_tokens(tokenizer, lists, setting):
    """The mean for a query, over the prompts of each query's first trial."""

    def cut(texts, most):
        return tokenizer.batch_decode(
            tokenizer(texts, add_special_tokens=False, truncation=True, max_length=most).input_ids
        )

    prompts = []
    for trial, each in enumerate(lists):
        query, passages = cut([each.query], QUERY_CUT), cut(each.passages, PASSAGE_CUT)
        for shown in trace(setting, trial).calls["shown"]:
            prompts.append(TEMPLATES[len(shown)].format(*query, *(passages[at] for at in shown)))
    return sum(map(len, tokenizer(prompts).input_ids)) / len(lists)


@pytest.mark.parametrize("algorithm", ["pointwise", "heap", "setwise"])
@pytest.mark.parametrize("name", ["trec-dl", "dl20.jsonl", "dl20.splade.json.gz", "scifact"])
def test_simulated_tokens_are_within_five_percent(data, tokenizer, name, algorithm):
    if name == "scifact":
        folder = data / "beir/scifact"
        lists, qrels = read_candidates(f"{folder}.run", folder, depth=N, queries=40), folder / "qrels/test.tsv"
    else:
        lists = read_candidates(data / "trec-dl" / name.replace("trec-dl", "dl20.jsonl"), depth=N)
        qrels = data / "trec-dl/dl20.qrels"
    world = name if name == "trec-dl" else duelrank.load_world(lists, qrels, depth=N)
    options = {"world": world, "n": N, "k": 3, "budgets": None, "trials": len(lists)}
    lists.sort(key=lambda each: each.query_id)
    real = real_tokens(tokenizer, lists, make_setting(algorithm, "one-way", **options))
    simulated = duelrank.simulate(algorithm, "one-way", "like-flan-t5-xl", threads=1, **options)["tokens"][0]
    assert simulated == pytest.approx(real, rel=0.05)
