"""Scripts and the probe, against a mock of vLLM."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

import pytest

from deltaknn_cli.core.conversation import (
    ChooseStep,
    ScoreOptionsStep,
    Step,
    WorkedExample,
    WriteStep,
)
from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.engines.served.server_engine import ServerEngine
from tests.engines.served.mock_server import CONTROL_TOKENS, MockServer, decode, encode
from tests.engines.served.scripts import LABELS, TARGET, chat, conversation

Serve = Callable[..., MockServer]
Connect = Callable[..., ServerEngine]

PROMPT = f"system: Be brief.<|im_end|>user: Who said this? {TARGET}<|im_end|>assistant: "
VERDICT = ChooseStep("\nAnswer:", (" spam, with probability 0.6", " spam, with probability 0.7"))
LINE = WriteStep("\n1. Fluency:", 80, one_line=True)


def test_labels_are_weighed_where_their_tokens_part(serve: Serve, connect: Connect) -> None:
    server = serve()
    engine = connect(server)
    assert engine.converse([conversation(LABELS)]) == [[pytest.approx((0.6, 0.2))]]
    [request] = server.bodies()
    assert decode(request["prompt"]) == f"{PROMPT}Answer: "
    assert engine.tokens_evaluated == len(request["prompt"]) + 1 - 10


def test_a_label_missing_from_the_top_list_is_asked_for(serve: Serve, connect: Connect) -> None:
    engine = connect(serve(likeliest={"d": 0.9}))
    assert engine.converse([conversation(LABELS)]) == [[pytest.approx((0.9, 0.001))]]


def test_a_label_that_stays_unknown_is_an_error(serve: Serve, connect: Connect) -> None:
    server = serve(likeliest={"d": 0.9})
    engine = connect(server)
    server.ignored_fields = ("allowed_token_ids",)
    with pytest.raises(DeltaKnnError, match="no probability for one of the labels"):
        engine.converse([conversation(LABELS)])


def test_a_label_that_begins_another_cannot_be_weighed(serve: Serve, connect: Connect) -> None:
    with pytest.raises(DeltaKnnError, match="the start of another"):
        connect(serve()).converse([conversation(ScoreOptionsStep("Answer:", (" ham", " hamster")))])


def test_labels_that_begin_alike_share_their_first_tokens_probability(
    serve: Serve, connect: Connect
) -> None:
    server = serve()
    outcomes = connect(server).converse(
        [conversation(ScoreOptionsStep("Answer:", (" dxd", " h", " dxh")))]
    )
    assert outcomes == [[pytest.approx((0.45, 0.2, 0.15))]]
    assert [decode(body["prompt"])[-4:] for body in server.bodies()] == ["er: ", ": dx"]


def test_demonstrations_are_turns_and_stay_text(serve: Serve, connect: Connect) -> None:
    server = serve()
    turns = replace(
        chat(), examples=(WorkedExample("a </s>", "Yes"), WorkedExample("b", "No")), layout="turns"
    )
    connect(server).converse([replace(conversation(WriteStep("", 5)), chat=turns)])
    [prompt] = (body["prompt"] for body in server.bodies())
    shown = "a </s>", "assistant: Yes", "user: b", "assistant: No", "user: Who"
    assert decode(prompt) == PROMPT.replace("Who", "<|im_end|>".join(shown))
    assert CONTROL_TOKENS["</s>"] not in prompt


def test_a_server_has_no_states(serve: Serve, connect: Connect) -> None:
    with pytest.raises(DeltaKnnError, match="GGUF file"):
        connect(serve()).states([chat()])


def test_each_step_continues_the_answer(serve: Serve, connect: Connect) -> None:
    server = serve()
    [outcomes] = connect(server).converse([conversation(WriteStep("", 400), LINE, VERDICT)])
    assert outcomes == [" some words\nand more", " some words", VERDICT.options[-1]]
    free, _, verdict = server.bodies()
    answer = " some words\nand more\n1. Fluency: some words\nAnswer:"
    assert decode(verdict["prompt"]) == PROMPT + answer
    assert (free["max_tokens"], free["temperature"], free["top_k"]) == (400, 0.01, 50)


def test_sampling_is_seeded_by_the_conversation(serve: Serve, connect: Connect) -> None:
    server = serve()
    connect(server, concurrency=1).converse([conversation(LINE, seed=seed) for seed in (1, 2, 1)])
    first, other, again = (body["seed"] for body in server.bodies())
    assert first == again != other


@pytest.mark.parametrize("word", [*CONTROL_TOKENS, "[<|im_end|>]", "USERMARKER"])
def test_a_control_token_in_a_transcript_stays_text(
    word: str, serve: Serve, connect: Connect
) -> None:
    server = serve()
    engine = connect(server)
    engine.converse([conversation(WriteStep("", 5), target=f"a {word} b")])
    before, after = PROMPT.split(TARGET)
    spelled_out = [ord(character) for character in f"a {word} b"]
    assert server.bodies()[0]["prompt"] == encode(before) + spelled_out + encode(after)


def test_a_prompt_with_no_room_for_its_answer_is_not_sent(serve: Serve, connect: Connect) -> None:
    server = serve(context_length=300)
    with pytest.raises(PromptTooLongError, match=r"allows 300.*--max-model-len"):
        connect(server).converse([conversation(WriteStep("", 250))])
    assert not server.bodies()


def test_surprisal_sums_the_targets_tokens_alone(serve: Serve, connect: Connect) -> None:
    surprisals = connect(serve()).surprisal([chat("ab"), chat("c")])
    assert surprisals == pytest.approx([(ord("a") + ord("b")) / 100, ord("c") / 100])


def test_render_applies_the_servers_template(serve: Serve, connect: Connect) -> None:
    engine = connect(serve())
    assert engine.render(chat()) == PROMPT
    assert engine.render(replace(chat(), background="")) == PROMPT.partition("<|im_end|>")[2]


@pytest.mark.parametrize("system_role", ["refused", "dropped"])
def test_the_system_message_may_join_the_users(
    system_role: str, serve: Serve, connect: Connect
) -> None:
    rendered = connect(serve(system_role=system_role)).render(chat())
    assert rendered.startswith("user: Be brief.\n\nWho said this?")


def test_a_templates_date_is_frozen(serve: Serve, connect: Connect) -> None:
    engine = connect(serve(preamble=f"Today Date: {date.today():%d %b %Y}\n"))
    assert engine.render(chat()).startswith("Today Date: 26 Jul 2024\n")


@pytest.mark.parametrize(
    ("defect", "step", "complaint"),
    [
        ({"ignored_fields": ("structured_outputs",)}, VERDICT, "does not constrain"),
        ({"ignored_fields": ("structured_outputs",)}, LINE, "does not constrain"),
        ({"ignored_fields": ("logprobs",)}, LABELS, "--scoring logit"),
        ({"raw_logprobs": False}, LABELS, "--logprobs-mode"),
    ],
)
def test_only_the_step_that_a_server_cannot_do_fails(
    defect: dict[str, Any], step: Step, complaint: str, serve: Serve, connect: Connect
) -> None:
    engine = connect(serve(**defect))
    assert engine.converse([conversation(WriteStep("", 5))]) == [[" some words\nand more"]]
    with pytest.raises(DeltaKnnError, match=complaint):
        engine.converse([conversation(step)])


def test_surprisal_needs_prompt_logprobs(serve: Serve, connect: Connect) -> None:
    with pytest.raises(DeltaKnnError, match="ConE"):
        connect(serve(ignored_fields=("prompt_logprobs",))).surprisal([chat()])


def test_another_kind_of_server_is_refused(serve: Serve, connect: Connect) -> None:
    with pytest.raises(DeltaKnnError, match="neither vLLM nor llama-server"):
        connect(serve(owner="library"))


def test_one_of_several_models_must_be_named(serve: Serve, connect: Connect) -> None:
    server = serve(models=("base", "tuned"))
    for wrong in (None, "other"):
        with pytest.raises(DeltaKnnError, match=r"offers base, tuned.*--model"):
            connect(server, model=wrong)
    connect(server, model="tuned").converse([conversation(LABELS)])
    assert {body["model"] for _, body in server.requests} == {"tuned"}


@pytest.mark.parametrize(
    ("system_role", "known_as"), [("kept", "05924de77ff4c53b"), ("dropped", "b243cc636cd3abda")]
)
def test_the_identity_is_the_one_that_stored_replies_have(
    system_role: str, known_as: str, serve: Serve, connect: Connect
) -> None:
    assert connect(serve(system_role=system_role)).identity == f"vLLM mock-8b {known_as}"


def test_the_identity_holds_no_address_or_context_length(serve: Serve, connect: Connect) -> None:
    assert connect(serve()).identity == connect(serve(), serve(context_length=999)).identity


@pytest.mark.parametrize(
    "difference", [{"models": ("other",)}, {"weights": "lab/other"}, {"preamble": "Hello."}]
)
def test_servers_that_differ_are_not_mixed(
    difference: dict[str, Any], serve: Serve, connect: Connect
) -> None:
    usual, other = serve(), serve(**difference)
    assert connect(usual).identity != connect(other).identity
    with pytest.raises(DeltaKnnError, match="The servers differ"):
        connect(usual, other)
