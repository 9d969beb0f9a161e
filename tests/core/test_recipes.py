from dataclasses import fields, replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli.core.conversation import ScoreOptionsStep
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.recipes import Recipe
from deltaknn_cli.core.settings import BuildSettings, MethodSettings
from deltaknn_cli.core.stated_verdicts import stated_probabilities
from deltaknn_cli.core.task import Task, load_task
from deltaknn_cli.core.transcripts import Example, Transcript

IN_THE_KEY = {
    "variants": False,
    "background": ("role",),
    "reasoning": "cot",
    "scoring": "stated",
    "layout": "system",
}
# The model is in the key by its content, not by these names.
NOT_IN_THE_KEY = {
    "model": "another name",
    "servers": ("http://localhost:1",),
    "embedder": "another",
    "runs": 3,
    "budget": 0.2,
    "representatives": 9,
    "anchors": 0,
    "order": None,
    "neighbours": "embedder",
    "preset": "paper",
}


def key(settings, model="hash"):
    prompt = Prompt.of(load_task(), settings)
    return Recipe(model, prompt, settings.scoring, variants=settings.variants).digest


def test_every_setting_is_either_in_the_key_or_out_of_it():
    base = BuildSettings()
    assert {field.name for field in fields(base)} == {*IN_THE_KEY, *NOT_IN_THE_KEY}
    assert key(replace(base, **NOT_IN_THE_KEY)) == key(base) != key(base, "another hash")
    for name, value in IN_THE_KEY.items():
        assert key(replace(base, **{name: value})) != key(base)


PINNED = {
    "36361b6671de610f3e6a50771381243a52bff8ac0bd21bdd2086e7b486dec4f7": [
        ("system", "Role.\nCues.\n\nExamples:\nText: shown\nAnswer: bee"),
        ("user", "Which?\n\nText: asked"),
    ],
    "0ceccb17421c7b78a91de0f6fa815c782b87403b93f1fe90bbeaac2f99ae15c1": [
        ("system", "Role.\nCues.\nWhich?"),
        ("user", "Text: shown"),
        ("assistant", "Answer: bee"),
        ("user", "Text: asked"),
    ],
}


@pytest.mark.parametrize("layout", ["system", "turns"])
def test_a_key_stands_for_one_whole_prompt(layout):
    """Another key orphans the stored replies, and other words under this key mix them."""
    wording = {"role": "Role.", "cues": "Cues.", "question": "Which?"}
    labels = {"a": {}, "b": {"phrase": "bee"}}
    task = msgspec.convert(
        {"name": "t", "positive": "a", "labels": labels, "prompt": wording}, Task
    )
    recipe = Recipe("hash", Prompt.of(task, BuildSettings(layout=layout)), "logit")
    [chat] = recipe.prompt.chats((Example(Transcript("1", "shown", "1"), "b"),), ["asked"])
    assert chat.messages == PINNED[recipe.digest]
    assert next(recipe.reply()) == ScoreOptionsStep("Answer:", (" a", " bee"))


def test_a_new_setting_enters_a_key_only_when_it_is_changed():
    released = {"k", "shots", "runs", "order", "calibrate", "abstain", "bert_model", "lora_model"}
    assert MethodSettings().key().keys() == released
    for name in {field.name for field in fields(MethodSettings)} - released:
        value = "balanced" if name == "anchor_by" else 7
        assert MethodSettings(**{name: value}).key().keys() == {*released, name}


def read(text):
    probabilities = stated_probabilities(
        text, ("P", "H"), ("dementia patient (P)", "healthy control (H)")
    )
    return probabilities and probabilities[0]


@pytest.mark.parametrize(
    ("text", "probability"),
    [
        ("I take this for a dementia patient (P), with a probability of 0.7.", 0.7),
        ("**Healthy control (H)**\nProbability: 85%", 0.15),
        ("H (0.9)", 0.1),
        ("There is a probability of .8 that this is a dementia patient.", 0.8),
        ("P: 0.35, H: 0.65", 0.35),
        ("Probably H.\n\nProbability: 0,75", 0.25),
        ("1. Few words. 2. Short sentences. So: P, probability 1.0. Patients often do this.", 1),
        ("A dementia patient (P).", None),
        ("The probability is 0.8.", None),
        ("Healthy control (H). Probability of dementia: 0.1", None),
        ("A healthy control (H), with a 15% chance of Alzheimer's disease.", None),
        ("Not a dementia patient (P), with probability 0.9.", None),
        ("A dementia patient or a healthy control, 0.6", None),
        ("P with probability 0.8. H with probability 0.7.", None),
        ("P with probability 0.7-0.9", None),
        ("P with probability 140%", None),
        ("up to a point, p = 0.3", None),
    ],
)
def test_a_stated_verdict_is_read_only_when_it_is_clear(text, probability):
    assert read(text) == (probability if probability is None else pytest.approx(probability))


def test_a_label_whose_phrase_holds_the_other_is_told_apart():
    labels, phrases = ("spam", "ham"), ("spam", "not spam")
    assert stated_probabilities("It is not spam, 0.9", labels, phrases)[0] == pytest.approx(0.1)


@given(st.lists(st.sampled_from([*"PH .,%-\n019", "0.", " healthy control ", "not "])).map("".join))
def test_any_reply_gives_a_probability_or_nothing(text):
    assert (probability := read(text)) is None or 0 <= probability <= 1
