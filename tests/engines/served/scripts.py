"""Conversations for the tests. Their texts are model-written."""

from deltaknn_cli.core.conversation import (
    Chat,
    Conversation,
    Sampling,
    ScoreOptionsStep,
    Script,
    Step,
)

LABELS = ScoreOptionsStep("Answer:", (" dementia patient (P)", " healthy control (H)"))
TARGET = "the boy is on the wobbly stool"


def chat(target: str = TARGET) -> Chat:
    return Chat("Be brief.", (), "Who said this? ", target)


def conversation(*steps: Step, target: str = TARGET, seed: int = 0) -> Conversation[list[object]]:
    """Its result is the outcome of every step."""

    def script() -> Script[list[object]]:
        outcomes = []
        for step in steps:
            outcomes.append((yield step))
        return outcomes

    return Conversation(chat(target), script(), 100, Sampling(), seed)
