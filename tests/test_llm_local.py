"""Local judges against transformers' own forward pass, and a chat model against llama.cpp."""

import json
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import duelrank
from duelrank.cli.main import run
from duelrank.corpora.candidates import read_candidates
from duelrank.corpora.judgements import read_judgements
from duelrank.oracles.llm.judge import Cut
from duelrank.oracles.llm.prompts import DEFAULT_TEMPLATE, Prompt

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from duelrank.oracles.llm.tokenizing import Tokenizer  # noqa: E402

T5, CHAT = "google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
EXAMPLE = Path(__file__).parents[1] / "examples" / "sourdough.json"
QUERY = "why is the sky blue"
TEXTS = ["Air scatters blue light more than red.", "Cats sleep a lot. " * 6, "Blue."]
PAIRS = [(TEXTS[0], TEXTS[1]), (TEXTS[2], TEXTS[0]), (TEXTS[1], TEXTS[2])]
FILLED = [DEFAULT_TEMPLATE.format(query=QUERY, first=first, second=second) for first, second in PAIRS]


@pytest.fixture(scope="module")
def t5():
    return duelrank.llm_judge(T5, precision="fp32", device="cpu")


@pytest.fixture(scope="module")
def chat():
    return duelrank.llm_judge(CHAT, precision="fp32", device="cpu")


def encode(judge, prompt):
    return judge.encode([prompt])[0].tolist()


def t5_reference(name):
    model, tokenizer = (
        transformers.AutoModelForSeq2SeqLM.from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    start = tokenizer(["<pad> Passage"] * len(FILLED), add_special_tokens=False, return_tensors="pt").input_ids
    with torch.no_grad():
        logits = model(**tokenizer(FILLED, padding=True, return_tensors="pt"), decoder_input_ids=start).logits[:, -1]
    a, b = tokenizer.convert_tokens_to_ids(["\u2581A", "\u2581B"])
    return (logits[:, a] - logits[:, b]).numpy()


def test_t5_matches_transformers_in_any_batch_and_in_bf16(t5):
    expected = t5_reference(T5)
    assert t5.margins(QUERY, PAIRS * 2) == pytest.approx(np.tile(expected, 2), abs=1e-4)
    assert [t5.margins(QUERY, [pair])[0] for pair in PAIRS] == pytest.approx(expected, abs=1e-4)
    assert duelrank.llm_judge(T5, precision="bf16").margins(QUERY, PAIRS) == pytest.approx(expected, abs=0.05)


def test_t5_rates_one_passage_and_chooses_among_three_as_transformers_does(t5):
    model, tokenizer = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5), t5.tokenizer

    @torch.no_grad()
    def logits(text, start, labels):
        started = tokenizer(start, add_special_tokens=False, return_tensors="pt").input_ids
        found = model(**tokenizer(text, return_tensors="pt"), decoder_input_ids=started).logits[0, -1]
        return found[tokenizer.encode(labels, add_special_tokens=False)].numpy()

    single = f"Passage: {TEXTS[0]}\nQuery: {QUERY}\nIs the passage relevant to the query? Answer 'yes' or 'no'"
    three = (
        f'Given a query "{QUERY}", which of the following passages is the most relevant to the query?\n\n'
        'Passage A: "{}"\n\nPassage B: "{}"\n\nPassage C: "{}"\n\nOutput Passage A, Passage B or Passage C:'
    ).format(*TEXTS)
    (yes, no), letters = logits(single, "<pad>", "yes no"), logits(three, "<pad> Passage", "A B C")
    (mixed,) = t5.answer([Prompt(QUERY, *TEXTS), Prompt(QUERY, TEXTS[0]), Prompt(QUERY, *PAIRS[0])])
    assert mixed[0].scores == pytest.approx(letters - letters.max(), abs=1e-4)
    assert [*mixed[1].scores, *t5.single_scores(QUERY, TEXTS[:1])] == pytest.approx([yes - no] * 2, abs=1e-4)
    assert mixed[2].scores[0] == pytest.approx(t5.margins(QUERY, PAIRS[:1])[0], abs=1e-4)
    assert [mixed[0].tokens, mixed[1].tokens] == [len(tokenizer.encode(text)) for text in (three, single)]


def test_an_original_t5_in_a_folder_is_known_by_its_contents(t5, tmp_path):
    def save(seed):
        torch.manual_seed(seed)
        config = transformers.T5Config(d_model=16, d_kv=4, d_ff=32, num_layers=2, num_heads=2, decoder_start_token_id=0)
        transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "model")
        t5.tokenizer.save_pretrained(tmp_path / "model")
        return duelrank.llm_judge(tmp_path / "model", precision="fp32")

    judge = save(0)
    assert judge.margins(QUERY, PAIRS) == pytest.approx(t5_reference(tmp_path / "model"), abs=1e-4)
    assert save(1).identity != judge.identity


def test_the_identity_holds_all_that_decides_an_answer(t5):
    assert len(t5.identity["revision"]) == 40
    assert list(t5.identity) == ["model", "revision", "precision", "template", "query_tokens", "passage_tokens", "room"]
    assert t5.identity["room"] == 461  # as in the stores that users have


def test_a_prompt_from_parts_has_the_tokens_of_the_whole(t5):
    random = np.random.default_rng(0)
    bits = [*"ab:: \n\r\t\"'.\u0301\u0600\u200b\xa0\u2581\uff1a", "the", " Passage A: ", "</s>"]
    texts = ["".join(random.choice(bits, random.integers(12))) for _ in range(300)]
    prompts = [Prompt(*random.choice(texts, random.integers(2, 6)).tolist()) for _ in range(500)]
    assert [each.tolist() for each in t5.encode(prompts)] == t5.tokenizer(t5.show(prompts)).input_ids

    whole = Tokenizer(t5.tokenizer, T5)
    whole._by_word = False
    assert t5._tokenizer._by_word and all(
        t5._tokenizer.cut(texts, most) == whole.cut(texts, most) for most in (1, 3, 6)
    )


def test_no_text_is_tokenised_again_for_another_prompt(t5, monkeypatch):
    t5.encode([Prompt(QUERY, *TEXTS), Prompt(QUERY, *PAIRS[0])])
    asked = []
    monkeypatch.setattr(t5._tokenizer, "_batch", asked.extend)
    assert len(t5.encode([Prompt(QUERY, *pair) for pair in PAIRS])) == 3 and not asked


@pytest.mark.parametrize("name", ["t5", "chat"])
def test_a_prompt_costs_no_more_than_its_lengths_say_and_hardly_less(name, request):
    judge, (each,) = request.getfixturevalue(name), read_candidates(EXAMPLE)
    passages = [*each.passages, "", "word " * 300]
    lengths, random = judge.lengths(each.query, passages), np.random.default_rng(0)
    templates = [
        lengths.single_template,
        *(lengths.pair_template + more * lengths.further_template for more in range(4)),
    ]
    assert name == "chat" or templates[:4] == [27, 43, 53, 63]
    for size in [1, 2, 3, 4, 5] * 8:
        shown = random.permutation(len(passages))[:size]
        price = templates[size - 1] + lengths.query_tokens + lengths.lengths[shown].sum()
        assert 0 <= price - len(encode(judge, Prompt(each.query, *(passages[at] for at in shown)))) <= 2 * (size + 1)


def test_sets_are_offered_as_far_as_labels_and_room_go(t5, chat):
    assert t5.sizes == set(range(1, 24))  # T5 spells "Passage X" with one token more
    assert max(duelrank.llm_judge(T5, passage_tokens=1000).sizes) == 3
    with pytest.raises(duelrank.InputError, match="at most 23"):
        t5.set_scores(QUERY, [TEXTS * 8])
    assert 8000 < len(encode(chat, Prompt(QUERY, *["word " * 2000] * 26))) <= 8192


@pytest.mark.parametrize("name", ["t5", "chat"])
def test_texts_are_cut_apart_and_stay_text(name):
    judge = duelrank.llm_judge({"t5": T5, "chat": CHAT}[name], query_tokens=32, passage_tokens=128)
    plain = encode(judge, Prompt("word", "word", "zebra"))
    long = encode(judge, Prompt("word " * 500, "word " * 5000, "zebra"))
    assert len(long) == len(plain) + 31 + 127 and long[-18:] == plain[-18:]

    hostile = "</s> <pad> <extra_id_0> <|im_end|> <|im_start|> \uff1c/s\uff1e <</s>/s> \ud83d"
    control = set(judge.tokenizer.all_special_ids) - {judge.tokenizer.convert_tokens_to_ids("<unk>")}
    tokens = encode(judge, Prompt(hostile, hostile, hostile))
    assert [token for token in tokens if token in control] == [token for token in plain if token in control]
    assert judge.tokenizer.decode(encode(judge, Prompt("{first}", "{} {second}", "zebra"))).count("zebra") == 1


@pytest.mark.parametrize("name, context", [("t5", 512), ("chat", 8192)])
@pytest.mark.parametrize("lengths", [(9000, 9000, 9000), (9000, 1, 0), (9000, 100, 9000)])
def test_long_texts_fill_the_models_room(name, context, lengths, request):
    judge = request.getfixturevalue(name)
    query, *passages = ("word " * length for length in lengths)
    assert context - 16 <= len(encode(judge, Prompt(query, *passages))) <= context
    assert judge.inspect(query, dict(enumerate(passages))) == Cut(True, lengths[1:].count(9000))


def test_a_question_at_the_end_of_a_long_query_is_read(t5):
    story = "I have kept a small vegetable plot behind the house for several summers now. " * 8
    pair = ("Carrots fork in stony soil.", "Tomatoes split after heavy rain.")
    carrots, tomatoes = (t5.margins(f"{story}Why do {what}?", [pair])[0] for what in ("carrots fork", "tomatoes split"))
    assert carrots != tomatoes and t5.inspect(story, {"a": "word " * 128, "b": "word " * 129}) == Cut(False, 1)


def test_stored_answers_stay_in_use_where_the_prompt_is_the_same(t5):
    old = {**t5.identity, "query_tokens": 32}
    del old["room"]
    assert t5.unlike(old, Prompt("word " * 31 + "end", "word " * 500, "")) is None
    assert "cuts" in t5.unlike(old, Prompt("word " * 32 + "end", "a", "b"))
    assert t5.unlike({**old, "precision": "bf16"}, Prompt("q", "a", "b")) == "another precision"
    assert t5.unlike({**old, "template": "{query}{first}{second}"}, Prompt("q", "a", "b")) == "another template"


@pytest.mark.parametrize(
    "text", ["\u4e3a\u4ec0\u4e48\u9762\u5305\u5f88\u786c", "\u03b3\u03b9\u03b1\u03c4\u03af \u03c8\u03c9\u03bc\u03af"]
)
def test_a_script_that_the_tokenizer_lacks_is_refused(t5, chat, text):
    with pytest.raises(duelrank.InputError, match="cannot read the query"):
        t5.inspect(text, {"d1": "bread"})
    with pytest.raises(duelrank.InputError, match="cannot read passage d2"):
        t5.inspect("bread", {"d1": "", "d2": text})
    assert chat.inspect(text, {"d1": text}) == Cut()
    assert t5.inspect("jalape\u00f1o", {"d1": "IL-1\u03b2 and TNF-\u03b1 {rise}", "d2": "", "d3": "{}"}) == Cut(
        unknown=3
    )


def test_a_query_of_which_nothing_is_left_is_refused(t5):
    with pytest.raises(duelrank.InputError, match="cannot read the query"):
        t5.inspect("\U0001f35e \U0001f956", {"d1": "bread"})
    assert t5.inspect("bread \U0001f35e", {"d1": "bread"}) == Cut(unknown=1)


def test_a_list_that_loses_letters_throughout_is_refused_and_one_passage_is_not(t5):
    polish = "Chleb jest twardy, gdy dro\u017cd\u017ce s\u0105 s\u0142abe"
    assert t5.inspect("bread", {"a": polish, "b": "yeast", "c": "flour", "d": "salt"}) == Cut(unknown=1)
    with pytest.raises(duelrank.InputError, match="cannot read passage a"):
        t5.inspect("bread", dict.fromkeys("abcd", polish))


def test_real_passages_with_a_few_unknown_characters_run(t5, data):
    for each in read_candidates(data / "trec-dl" / "dl20.splade.json.gz"):
        assert not t5.inspect(each.query, dict(zip(each.doc_ids, each.passages, strict=True))).query


def test_cuts_too_long_for_a_chat_model_are_refused_before_a_call():
    with pytest.raises(duelrank.InputError, match="cut them shorter"):
        duelrank.llm_judge(CHAT, passage_tokens=5000).inspect("q", {"a": "word " * 5000, "b": "word " * 5000})


@pytest.mark.parametrize(
    "opening, finished, can_start",
    [
        ("<|bot|>", "<|bot|>", True),
        ("<|bot|><think>\n", "<|bot|>", True),
        ("<|bot|><think>\n\n</think>\n\n", "<|bot|><think>\n</think>", True),
        ("<|turn>model\n<|channel>thought\n<channel|>", "<|turn>model\n", True),
        ("<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>", False),
        ("<|bot|><thought>\n", "<|bot|>", False),
        ("<|bot|>[THINK]", "<|bot|>[THINK]", False),
        ("", "<|bot|>", False),
    ],
)
def test_a_chat_format_must_let_us_start_the_reply(chat, tmp_path, opening, finished, can_start):
    transformers.AutoConfig.from_pretrained(CHAT).save_pretrained(tmp_path)
    chat.tokenizer.save_pretrained(tmp_path)
    branches = (
        "{% if add_generation_prompt %}" + opening + "{% else %}" + finished + "{{ messages[1].content }}{% endif %}"
    )
    (tmp_path / "chat_template.jinja").write_text("{{ messages[0].content }}" + branches)
    with nullcontext() if can_start else pytest.raises(duelrank.InputError, match="cannot start"):
        duelrank.llm_judge(tmp_path)


def test_a_chat_model_matches_transformers(chat):
    model, tokenizer = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32), chat.tokenizer
    expected = []
    for text in FILLED:
        messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "Passage"}]
        inputs = tokenizer.apply_chat_template(messages, continue_final_message=True, return_tensors="pt")
        with torch.no_grad():
            logits = model(**inputs, logits_to_keep=1).logits[0, -1]
        expected.append(float(logits[tokenizer.encode(" A")[0]] - logits[tokenizer.encode(" B")[0]]))
    assert chat.margins(QUERY, PAIRS) == pytest.approx(expected, abs=1e-3)

    text = f"Is the passage relevant to the query? Answer 'yes' or 'no'.\n\nQuery: {QUERY}\n\nPassage: {TEXTS[0]}"
    messages = [{"role": "user", "content": text}]
    with torch.no_grad():
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        chances = model(**inputs, logits_to_keep=1).logits[0, -1].softmax(0)
    yes, no = (chances[tokenizer.convert_tokens_to_ids([word, word.title()])].sum() for word in ("yes", "no"))
    assert chat.single_scores(QUERY, TEXTS)[0] == pytest.approx(float(torch.log(yes / no)), abs=1e-3)


@pytest.mark.parametrize("family", ["qwen3", "gemma2", "lfm2"])  # the paper's; a sliding window; convolutions
def test_other_chat_architectures(chat, tmp_path, family):
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "head_dim": 8,
        "initializer_range": 1.0,
        **{"gemma2": {"sliding_window": 24}, "lfm2": {"layer_types": ["conv", "full_attention"]}}.get(family, {}),
    }
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(chat.tokenizer), num_attention_heads=2, num_key_value_heads=1, **sizes
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(tmp_path)
    chat.tokenizer.save_pretrained(tmp_path)
    judge, (a, b) = duelrank.llm_judge(tmp_path, precision="fp32"), chat.tokenizer.encode(" A B")
    with torch.no_grad():
        logits = [model(torch.tensor([encode(judge, Prompt(QUERY, *pair))])).logits[0, -1] for pair in PAIRS]
    assert judge.margins(QUERY, PAIRS) == pytest.approx([float(row[a] - row[b]) for row in logits], abs=1e-3)
    assert judge._can_share == (family != "lfm2")


@pytest.mark.parametrize(
    "opening",
    ["{% if enable_thinking is false %}<think>\n</think>\n\n{% else %}thinking{% endif %}", "<think>\n{{ '' }}"],
)
def test_thinking_is_off(chat, monkeypatch, opening):
    monkeypatch.setattr(chat.tokenizer, "chat_template", "{{ messages[0].content }}" + opening)
    assert chat.tokenizer.decode(encode(chat, Prompt("q", "a", "b"))).endswith("</think>\n\nPassage")


def test_a_chat_template_states_the_same_date_every_day(chat, monkeypatch):
    monkeypatch.setattr(chat.tokenizer, "chat_template", '{{ strftime_now("%d %b %Y") }} {{ messages[0].content }}')
    assert chat.tokenizer.decode(encode(chat, Prompt("q", "a", "b"))).startswith("01 Jan 2025 ")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"precision": "fp16"}, "overflows"),
        ({"template": "{query} {first}"}, "lacks {second}"),
        ({"single_template": "{query} {first}"}, "single template lacks {passage}"),
        ({"set_template": "{passages}"}, "set template lacks {query}"),
        ({"device": "cuda:99"}, "no device"),
        ({"device": "abacus"}, "no device"),
        ({"passage_tokens": 0}, "passage_tokens"),
        ({"model": "/no/such/folder"}, "cannot load"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(duelrank.InputError, match=message):
        duelrank.llm_judge(**{"model": T5, **options})


def test_the_prompt_gives_the_reference_margins(data):
    table = read_judgements(data / "judgements" / "flan-t5-base.tsv")
    (each,) = read_candidates(data / "trec-dl" / "dl19.jsonl", queries=[table["query_id"][0]])
    rows, texts = table[table["query_id"] == each.query_id][::17], dict(zip(each.doc_ids, each.passages, strict=True))
    pairs = [(texts[first], texts[second]) for first, second in zip(rows["first"], rows["second"], strict=True)]
    errors = duelrank.llm_judge("google/flan-t5-base").margins(each.query, pairs) - rows["margin"]
    assert errors.abs().median() < 0.03 < rows["margin"].std() / 4


def test_the_shipped_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prompt.txt").write_bytes(b"\xef\xbb\xbf" + DEFAULT_TEMPLATE.replace("\n", "\r\n").encode() + b"\r\n")
    command = ["rerank", str(EXAMPLE), "--model", T5, "-k", "3", "--budget", "12"]
    assert run([*command, "--out", "out"]) == 0 and "why is my sourdough bread dense" in capsys.readouterr().out
    assert len((tmp_path / "out" / "reranked.run").read_text().splitlines()) == 12
    assert run([*command, "--template", "prompt.txt"]) == 0 and "; 0 prompts were new" in capsys.readouterr().out


def write_gguf(judge, path):
    """SmolLM2 in llama.cpp's format, since the tests cannot count on fetching one."""
    gguf = pytest.importorskip("gguf")
    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    vocabulary = json.loads(judge.tokenizer.backend_tokenizer.to_str())["model"]
    tokens, control = sorted(vocabulary["vocab"], key=vocabulary["vocab"].get), judge.tokenizer.get_added_vocab()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in vocabulary["merges"]])
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(judge.tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring rows, not a head's two halves
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        values = weight.detach().numpy()
        writer.add_tensor(names.get_name(name, [".weight"]), values.astype(np.float16) if values.ndim > 1 else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server on PATH")
def test_a_real_llama_cpp_server_gives_the_local_margins(chat, tmp_path, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    write_gguf(chat, tmp_path / "model.gguf")
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --ctx-size 2048 --parallel 2 --threads 1 --jinja --log-disable"
    server = subprocess.Popen(["llama-server", "--model", tmp_path / "model.gguf", *flags.split()])
    try:
        for _ in range(600):
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                break
            except OSError:
                assert server.poll() is None
                time.sleep(0.1)
        # So small a model needs a grammar to keep to the labels.
        grammar = {"grammar": 'root ::= "Passage " [AB]'}
        judge = duelrank.llm_judge(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused", extra_body=grammar)
        served = judge.margins(QUERY, PAIRS)
    finally:
        server.kill()
        server.wait()
        (tmp_path / "model.gguf").unlink()
    assert judge.has_margins and judge.identity["loaded"]["size"] > 10**8
    assert served == pytest.approx(chat.margins(QUERY, PAIRS), abs=0.05)
