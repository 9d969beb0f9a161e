"""The llama.cpp engine on tiny random models: attention, a sliding window, a hybrid and Mamba."""

import random
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import gguf
import llama_cpp
import numpy as np
import pytest
import torch
import transformers

from deltaknn_cli.core.conversation import (
    Chat,
    Conversation,
    Sampling,
    ScoreOptionsStep,
    WorkedExample,
    WriteStep,
)
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.llama import library, scheduler
from deltaknn_cli.engines.llama.cache import CacheCapacity, CacheConfig, KvCache, SequenceInput
from deltaknn_cli.engines.llama.hidden_states import HiddenStateEmbedder
from deltaknn_cli.engines.llama.llama_engine import LlamaEngine
from deltaknn_cli.engines.llama.weights import ModelWeights
from tests import tiny_gguf as tiny

LAYERS = 4
TOLERANCE = 0.02 if library.gpus() else 0.005
"""Of a log-probability. A GPU multiplies in fewer bits."""
SHOWN = [
    WorkedExample(f"Text: {word} " * 4, f"Answer: {word[0]}")
    for word in ("boy", "girl", "sink", "é")
]
LABELS = ScoreOptionsStep("Answer:", (" yes", " no"))
TEXTS = [" the stool tips", " a café; 患者 <think> um", " and water runs over the side " * 10]


@pytest.fixture(scope="module", params=tiny.ARCHITECTURES)
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / f"{request.param}.gguf"
    return tiny.tiny_gguf(path, architecture=request.param, layers=LAYERS)


@pytest.fixture
def local(model):
    with closing(LlamaEngine(model, Runtime(threads=1))) as engine:
        yield engine


@pytest.fixture
def whole(model, local):
    """The next token's log-probabilities, from a whole prompt in an empty cache."""
    with closing(llama_cpp.Llama(str(model), n_ctx=1024, n_threads=1, n_threads_batch=1)) as llama:

        def logprobs(chat, answer):
            llama._ctx.kv_cache_clear()
            llama.reset()
            llama.eval(local.vocabulary.tokenise(local._prompt(chat) + answer))
            logits = np.array(llama_cpp.llama_get_logits_ith(llama.ctx, -1)[: len(tiny.TOKENS)])
            return logits - np.logaddexp.reduce(logits)

        yield logprobs


def token(character):
    return list(tiny.TOKENS).index(f"<0x{ord(character):02X}>")


def chat(target, examples=SHOWN[:2], layout="turns"):
    return Chat("Say who wrote it.", tuple(examples), "Text:", target, layout)


def follow(engine, chats, *steps):
    def script():
        outcomes = []
        for step in steps:
            outcomes.append((yield step))
        return outcomes

    greedy = Sampling(top_k=1)
    return engine.converse([Conversation(each, script(), 60, greedy, 0) for each in chats])


def many_contexts(count, layout="turns"):
    draw = random.Random(0)
    return [
        chat(draw.choice(TEXTS[:2]) + "!" * place, draw.sample(SHOWN, draw.randrange(4)), layout)
        for place in range(count)
    ]


@pytest.mark.parametrize("layout", ["system", "turns"])
def test_many_contexts_in_one_call_agree_with_whole_prompts(local, whole, layout):
    chats = many_contexts(45, layout)
    for each, [weights] in zip(chats, follow(local, chats, LABELS), strict=True):
        expected = whole(each, "Answer: ")[[token("y"), token("n")]]
        assert np.log(weights) == pytest.approx(expected, abs=TOLERANCE)


def test_answers_written_side_by_side_each_follow_their_own_context(local):
    chats = many_contexts(40)
    steps = WriteStep("Why:", 3, one_line=True), replace(LABELS, lead="\nAnswer:")
    together = follow(local, chats, *steps)
    alone = [follow(local, [each], *steps)[0] for each in chats]
    # Rounding may tip a near tie between two tokens.
    alike = [(a, b) for a, b in zip(together, alone, strict=True) if a[0] == b[0]]
    assert len(alike) >= 36
    for (_, weights), (_, expected) in alike:
        assert np.log(weights) == pytest.approx(np.log(expected), abs=TOLERANCE)


def test_surprisal_takes_many_contexts(local):
    chats = [*many_contexts(6), chat(TEXTS[2])]
    alone = [local.surprisal([each])[0] for each in chats]
    assert local.surprisal(chats) == pytest.approx(alone, rel=0.001)


def test_what_contexts_share_is_read_once_and_in_full_batches(local, monkeypatch):
    chats = [chat(f" {n}", [*SHOWN[:3], WorkedExample(f"{n // 2}", "x")]) for n in range(40)]
    random.Random(0).shuffle(chats)
    local.scheduler.footprint  # noqa: B018
    sizes, decode = [], llama_cpp.llama_decode
    monkeypatch.setattr(
        llama_cpp, "llama_decode", lambda c, batch: sizes.append(batch.n_tokens) or decode(c, batch)
    )
    follow(local, chats, LABELS)
    shared = local.count_tokens(chat("", SHOWN[:3]))
    assert local.tokens_evaluated == sum(sizes) < shared + 20 * 30 + 40 * 25
    assert len(sizes) <= 10


def test_a_row_is_bit_identical_whatever_came_before(local):
    row = [chat(text) for text in TEXTS * 2]
    steps = WriteStep("Why:", 3), replace(LABELS, lead="\nAnswer:")
    first = follow(local, row, *steps)
    for before in (many_contexts(40), [chat(TEXTS[2], SHOWN[:1])], row[:1]):
        follow(local, before, LABELS)
        assert follow(local, row, *steps) == first


def test_labels_that_begin_alike_are_followed_until_they_part(local, whole):
    options = (" mild a", " none", " mild bx", " sa", " mild by", " sb")
    chats = many_contexts(35)
    outcomes = follow(local, chats, ScoreOptionsStep("Answer:", options))
    for each, [weights] in list(zip(chats, outcomes, strict=True))[::17]:

        def odds(path, characters, each=each):
            p = np.exp(whole(each, f"Answer: {path}")[[*map(token, characters)]])
            return p / p.sum() if path else p

        (m, n, s), (a, b) = odds("", "mns"), odds("mild ", "ab")
        (x, y), (sa, sb) = odds("mild b", "xy"), odds("s", "ab")
        expected = [m * a, n, m * b * x, s * sa, m * b * y, s * sb]
        assert np.log(weights) == pytest.approx(np.log(expected), abs=2 * TOLERANCE)


def test_memory_is_measured_by_token_and_by_sequence(local, model):
    attending = {"lfm2": LAYERS // 2, "mamba": 0}.get(model.stem, LAYERS)
    states = {
        "lfm2": LAYERS // 2 * (tiny.KERNEL - 1) * tiny.WIDTH,
        "mamba": LAYERS * (tiny.KERNEL - 1 + tiny.STATE) * 2 * tiny.WIDTH,
    }.get(model.stem, 0)
    footprint = local.scheduler.footprint
    assert footprint.per_token == pytest.approx(attending * 2 * 2 * tiny.WIDTH, abs=32)
    assert footprint.per_sequence == pytest.approx(4 * states, abs=256)
    follow(local, [chat(" a", ())], LABELS)
    assert local.scheduler.cache.config.capacity.sequences <= 4


@pytest.mark.parametrize("shortage", ["foreseen", "met"])
def test_short_memory_narrows_the_batch_and_changes_no_result(model, local, shortage, monkeypatch):
    chats = many_contexts(40)
    expected = follow(local, chats, LABELS)
    allocate = scheduler.KvCache

    def refuse_wide(weights, config):
        if config.capacity.sequences > 8:
            raise scheduler.CacheAllocationError("no room")
        return allocate(weights, config)

    if shortage == "met":
        monkeypatch.setattr(scheduler, "KvCache", refuse_wide)
    else:
        monkeypatch.setattr(ModelWeights, "free_memory", lambda _: 1)
    with closing(LlamaEngine(model, Runtime(threads=1))) as short:
        assert np.log(follow(short, chats, LABELS)) == pytest.approx(
            np.log(expected), abs=TOLERANCE
        )
        assert short.scheduler.cache.config.capacity.sequences <= 8


def test_a_texts_states_are_the_same_whatever_else_is_asked(local):
    chats = [chat(text, ()) for text in TEXTS]
    for each, states in zip(chats, list(local.states(chats)), strict=True):
        [alone] = local.states([each])
        assert np.array_equal(states.vectors, alone.vectors)
        assert len(states.spans) == len(states.vectors)
        assert "".join(each.target[a:b] for a, b in dict.fromkeys(states.spans)) == each.target


def twin(architecture):
    """The same weights in transformers."""
    window = {"sliding_window": tiny.WINDOW, "query_pre_attn_scalar": tiny.WIDTH}
    hybrid = {
        "layer_types": ["conv", "full_attention"] * (LAYERS // 2),
        "conv_L_cache": tiny.KERNEL,
        "block_auto_adjust_ff_dim": False,
    }
    plain_rope = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4}}
    kind, own = {
        "qwen3": ("qwen3", plain_rope),
        "gemma3": ("gemma3_text", window),
        "lfm2": ("lfm2", hybrid | plain_rope),
    }[architecture]
    sizes = dict.fromkeys(("hidden_size", "intermediate_size", "head_dim"), tiny.WIDTH)
    sizes |= {"num_attention_heads": 1, "num_key_value_heads": 1, "num_hidden_layers": LAYERS}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tiny.TOKENS), rms_norm_eps=1e-5, **sizes, **own
    )
    twin = transformers.AutoModel.from_config(config).requires_grad_(False).eval()
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[architecture.upper()], LAYERS)
    weights = tiny.tiny_weights(architecture, LAYERS, len(tiny.TOKENS))
    for name, parameter in twin.named_parameters():
        values = weights[names.get_name(f"model.{name}", try_suffixes=[".weight"])]
        # Gemma's norms add 1 to their weights, which a GGUF file holds already added.
        values = values - (architecture == "gemma3" and "norm" in name)
        parameter.copy_(torch.tensor(values).reshape(parameter.shape))
    return lambda tokens: [
        layer[0].numpy()
        for layer in twin(torch.tensor([tokens]), output_hidden_states=True).hidden_states
    ]


@pytest.mark.parametrize("model", ["qwen3", "gemma3", "lfm2"], indirect=True)
def test_states_and_every_layers_embedding_are_those_of_transformers(model, local):
    layers_of, text = twin(model.stem), TEXTS[2].rstrip()
    [states] = local.states([chat(text)])
    tokens = local.vocabulary.tokenise(local.render(chat(text)).removesuffix("[assistant]"))
    expected = layers_of(tokens)[LAYERS // 2][-len(text) :]
    assert np.abs(states.vectors - expected).max() < 0.01 * np.abs(expected).max()
    for layer, every in enumerate(layers_of(local.vocabulary.tokenise(f"<s>{text}"))):
        [vector] = HiddenStateEmbedder(model, Runtime(threads=1), False, layer).embed([text])
        mean = every[1:].mean(axis=0)
        assert vector @ mean / np.linalg.norm(mean) > 0.9999


def test_a_label_counts_in_each_of_its_spellings(local, whole):
    variants = ((" Yes", 0), (" No", 1), (" **yes", 0), (" **No", 1))
    [[weights]] = follow(local, [asked := chat(TEXTS[0])], replace(LABELS, variants=variants))
    first, after_mark = (np.exp(whole(asked, f"Answer: {mark}")) for mark in ("", "**"))
    bold = first[token("*")] * after_mark[[token("y"), token("N")]]
    plain, capital = (first[[*map(token, letters)]] for letters in ("yn", "YN"))
    assert np.log(weights) == pytest.approx(np.log(plain + capital + bold), abs=TOLERANCE)


def test_phis_answer_does_not_depend_on_the_size_of_the_cache(tmp_path):
    path = tiny.tiny_gguf(tmp_path / "m.gguf", architecture="phi3")
    with closing(ModelWeights(path, Runtime(threads=1))) as weights:
        logits = []
        for cells in (256, 2048):
            with closing(
                KvCache(weights, CacheConfig(CacheCapacity(cells, 1), 64, 64, 1))
            ) as cache:
                logits.append(np.array(cache.decode([(0, SequenceInput(list(range(40, 90))))])[0]))
        assert weights.context_length == 512
    assert np.allclose(*logits, atol=TOLERANCE)


def test_a_fatal_error_gives_its_cause():
    program = """
from llama_cpp.llama_cpp import _lib
from deltaknn_cli.engines.llama import library
with library.watched() as log:
    log.errors.append("CUDA error: out of memory")
    _lib.ggml_abort(b"cuda.cu", 1, b"fatal")
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "llama.cpp stopped: CUDA error: out of memory cuda.cu:1: fatal" in ended.stderr
