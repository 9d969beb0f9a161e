"""Other models' templates and vocabularies, and files that are not whole."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from deltaknn_cli.core.conversation import Chat, WorkedExample
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.llama import library
from deltaknn_cli.engines.llama.llama_engine import LlamaEngine
from tests.cohort import cohort
from tests.tiny_gguf import TURNS, tiny_gguf

NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TURNS
UNKNOWN, BOS, EOS, THINK = 0, 1, 2, 260


@pytest.fixture
def build(cli, embedder):
    cli.ingest(cohort(2))
    return "build-matrix", "--model", "m.gguf", "--prompt", 1


@pytest.mark.parametrize(
    ("template", "start"),
    [
        (TURNS, "<s>[system]You are"),
        ("{{ bos_token }}" + TURNS, "<s>[system]You are"),
        (NO_SYSTEM, "<s>[user]You are"),
        ("{{ strftime_now('%d %b %Y') }}" + TURNS, "<s>26 Jul 2024[system]"),
        ("{% if enable_thinking is false %}quick{% endif %}" + TURNS, "<s>quick[system]"),
    ],
)
def test_templates(cli, build, template, start):
    tiny_gguf("m.gguf", template)
    assert cli.json("prompt", "s00", "--model", "m.gguf")["text"].startswith(start)


def opening(prompt, answer="[assistant]"):
    """A template whose prompt for an answer may differ from how it shows an earlier one."""
    role = f"'{answer}' if m.role == 'assistant' else '[' + m.role + ']'"
    return f"{{% for m in messages %}}{{{{ {role} }}}}{{{{ m.content }}}}{{% endfor %}}{prompt}"


MARKED = "{% generation %}{{ m.content }}{% endgeneration %}"
THOUGHTS = "{{ m.reasoning_content.strip() if m.role == 'assistant' }}{{ m.content }}"


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        pytest.param(
            opening("[assistant]", "[assistant]<final>"), "[assistant]<final>", id="short"
        ),
        pytest.param(opening("[assistant]<think>"), "[assistant]", id="open thought"),
        pytest.param(opening("[assistant]<think></think>"), "<think></think>", id="no thought"),
        pytest.param(opening("[/INST]", "[/INST] "), "[/INST]", id="space after a control token"),
        pytest.param(opening("Bot:", "Bot: "), "Bot: ", id="space after a word"),
        pytest.param(TURNS.replace("{{ m.content }}", MARKED), "[assistant]", id="generation"),
        pytest.param(
            TURNS.replace("{{ m.content }}", THOUGHTS), "[assistant]", id="needs thoughts"
        ),
        pytest.param(TURNS + "{{ '<think>' if '/think' in messages | string }}", "]", id="switch"),
    ],
)
@pytest.mark.parametrize("layout", ["system", "turns"])
def test_the_answer_cue_comes_where_an_answer_begins(tmp_path, template, ending, layout):
    chat = Chat("Be brief.", (WorkedExample("a /think", "Yes"),), "Text:", " b /think", layout)
    with closing(LlamaEngine(tiny_gguf(tmp_path / "m.gguf", template), Runtime())) as engine:
        assert engine.render(chat).endswith(ending)


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        (TURNS, "[system]S[user] a[assistant]A[user]b "),
        (NO_SYSTEM, "[user]S\n\n a[assistant]A[user]b "),
        (TURNS.replace("m.content", "m.content | trim"), "[system]S[user]a[assistant]A[user]b"),
    ],
)
def test_demonstrations_are_turns_of_the_models_own_template(tmp_path, template, prompt):
    with closing(LlamaEngine(tiny_gguf(tmp_path / "m.gguf", template), Runtime())) as engine:
        rendered = engine.render(Chat("S", (WorkedExample(" a", "A"),), "", "b ", "turns"))
    assert rendered == f"<s>{prompt}[assistant]"


def test_a_template_that_takes_one_question_alone_refuses_turns(tmp_path):
    chat = Chat("S", (WorkedExample("a", "A"),), "", "b")
    path = tiny_gguf(tmp_path / "m.gguf", "{{ messages[-1].content }}[assistant]")
    with closing(LlamaEngine(path, Runtime())) as engine:
        assert engine.render(chat) == "<s>S\n\na\nA\n\nb[assistant]"
        with pytest.raises(DeltaKnnError, match=r"loses.*--layout system"):
            engine.render(replace(chat, layout="turns"))


def test_special_tokens_of_every_kind_stay_text(tmp_path):
    shown = (WorkedExample("</s>", "<think>"),)
    with closing(LlamaEngine(tiny_gguf(tmp_path / "m.gguf"), Runtime())) as engine:
        tokens = engine.tokens(Chat("<s>", shown, "", "<unk> </s> <think>", "turns"))
    assert [token for token in tokens if token in (UNKNOWN, BOS, EOS, THINK)] == [BOS]


def test_labels_that_both_start_with_a_bare_space_are_told_apart(cli, build):
    tiny_gguf("m.gguf")
    cli(*build)
    cli.ingest(cohort(4))
    scores = cli.json("evaluate", "--methods", "zero-shot", "--folds", 2)["predictions"]
    assert len({each["probability"] for each in scores} - {0.5}) == 4


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"<html>Not found</html>", "does not begin as a GGUF"),
        (lambda data: data[:-5000], "not within the file bounds"),
        (lambda data: data[:-20000] + bytes(20000), "ends in zeros"),
        (lambda data: data[:-20000] + b"\xff" * 20000, "not numbers"),
    ],
)
def test_a_damaged_model_is_refused_and_stores_no_reply(cli, build, damage, cause):
    Path("m.gguf").write_bytes(damage(tiny_gguf(Path("whole.gguf")).read_bytes()))
    assert cause in cli.fails(*build)
    assert not any(each["calls_stored"] for each in cli.json("status")["datasets"][0]["builds"])


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"template": None}, "no chat template"),
        ({"template": "{{ messages.__class__.__mro__ }}"}, "template fails"),
        ({"context": 200}, "never cut"),
    ],
)
def test_an_unsuitable_model_is_refused(cli, build, shape, cause):
    tiny_gguf("m.gguf", **shape)
    assert cause in cli.fails(*build)


def test_a_layer_that_the_model_lacks_is_refused(cli, build):
    tiny_gguf("m.gguf", architecture="qwen3")
    assert "from 0 to 2" in cli.fails(*build, "--embedder", "llm:mean:3")
    assert cli.json(*build, "--embedder", "llm:mean:1")["calls_computed"] == 4


def test_the_encoders_study_tries_each_layer_and_pooling(cli, build):
    tiny_gguf("m.gguf", architecture="lfm2")
    cli.ingest(cohort(6))
    cli(*build)
    study = cli.json("study", "encoders", "--folds", 3, "--methods", "knn-vote")
    layers = [f"llm:{pooling}:{layer}" for pooling in ("mean", "end") for layer in range(3)]
    assert [each["value"] for each in study["results"]][1:] == layers


@pytest.mark.skipif(bool(library.gpus()), reason="needs a CPU-only build")
def test_a_gpu_that_the_build_cannot_use_is_warned_of(cli, build, monkeypatch, tmp_path):
    tiny_gguf("m.gguf")
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A card'")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    told = cli(*build, "--gpu-layers", 99).stderr
    assert "python3 install.py" in told and "on CPU" in told
    assert "python3 install.py" in cli("doctor").stdout


def test_devices_are_named_with_their_memory():
    [cpu] = [each for each in library.devices() if each.name.startswith("CPU")]
    assert not cpu.is_gpu and cpu.free_bytes > 0


def test_a_gpu_that_fails_to_start_is_not_blamed_on_the_build(cli, monkeypatch):
    monkeypatch.setattr(library, "gpus", list)
    monkeypatch.setattr(library, "start", lambda: ["CUDA driver version is insufficient"])
    told = cli("doctor").stdout
    assert "driver version is insufficient" in told and "GGML_CUDA" not in told
