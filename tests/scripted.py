"""A scripted model and embedder, for testing logic without loading a real one.

Run as a module, this is the `deltaknn` command with both in place.
"""

import math
import os
import re
import time
import zlib
from collections import deque
from functools import cache

import numpy as np

from deltaknn_cli.core.conversation import ChooseStep, ScoreOptionsStep
from deltaknn_cli.core.errors import PromptTooLongError
from deltaknn_cli.core.protocols import TokenStates
from deltaknn_cli.workflows.resources import model_sources


def noise(*parts):
    """A fixed number from -1 to 1."""
    return zlib.crc32("|".join(map(str, parts)).encode()) / 2**31 - 1


def halves(chat):
    """All that comes before the last message, and that message."""
    *before, last = (message.content for message in chat.messages)
    return "\n".join(before), last


class ScriptedEngine:
    """Takes fillers for a sign of the first label, and is swayed a little by each context.

    It does not read a demonstration's label as such, but any change to a context moves it.
    """

    context_length = 4000
    environment = {"device": "script"}  # noqa: RUF012

    def __init__(self):
        self.calls = []
        self.read = []
        self.tokens_evaluated = 0
        self.before_row = lambda: None
        self.writes = None

    def probability(self, chat, sampling_seed=0):
        evidence = len(re.findall(r"\bu[hm]\b", chat.target)) - 1
        swayed = evidence + noise(*halves(chat)) + noise(sampling_seed) / 2
        return 1 / (1 + math.exp(-swayed))

    def converse(self, conversations):
        self.before_row()
        if max(self.count_tokens(each.chat) for each in conversations) > self.context_length:
            raise PromptTooLongError("The scripted model reads 4000 tokens.")
        return [self._follow(each) for each in conversations]

    def _follow(self, conversation):
        chat, outcome = conversation.chat, None
        self.calls.append(chat)
        self.tokens_evaluated += len(chat.target) // 5
        try:
            while True:
                outcome = self._outcome(conversation.script.send(outcome), conversation)
        except StopIteration as finished:
            return finished.value

    def _outcome(self, step, conversation):
        if isinstance(step, ScoreOptionsStep):
            p = self.probability(conversation.chat)
            if (count := len(step.options)) == 2:
                return 0.8 * p, 0.8 * (1 - p)
            # Of more labels, the later ones are the more impaired.
            return tuple(
                0.8 * math.comb(count - 1, i) * p**i * (1 - p) ** (count - 1 - i)
                for i in range(count)
            )
        if isinstance(step, ChooseStep):
            return step.options[4]
        if self.writes:
            return self.writes(step, conversation.chat)
        if step.one_line:
            return " The speaker says little."
        p = self.probability(conversation.chat, conversation.seed)
        label = "dementia patient (P)" if p >= 0.5 else "healthy control (H)"
        return f" A {label}, with a probability of {max(p, 1 - p):.2f}."

    def surprisal(self, chats):
        self.calls += chats
        return [50 + noise(halves(chat)[0], chat.target) for chat in chats]

    def states(self, chats):
        """A word is a token, and its state is a fixed vector."""
        for chat in chats:
            self.read.append(chat.target[1:])
            words = list(re.finditer(r"\s*\S+", chat.target))
            vectors = [_word_vector(f"state {word[0].strip()}", 32) for word in words]
            yield TokenStates([word.span() for word in words], np.array(vectors, np.float32))

    def count_tokens(self, chat):
        return len("".join(halves(chat))) // 5

    def render(self, chat):
        return "".join(f"[{role}]{content}" for role, content in chat.messages) + "[assistant]"

    def close(self):
        pass


class LearningEngine(ScriptedEngine):
    """Knows nothing until it is shown examples, and learns from their labels what fillers mean."""

    def probability(self, chat, sampling_seed=0):
        def hesitancy(text):
            return 1 if len(re.findall(r"\bu[hm]\b", text)) > 1 else -1

        taught = sum(
            hesitancy(text) * (1 if "dementia" in answer else -1) for text, answer in chat.examples
        )
        return 1 / (1 + math.exp(-taught * hesitancy(chat.target) - noise(*halves(chat)) / 10))


@cache
def _word_vector(word, width):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=width)


class BagOfWords:
    def __init__(self, width=48):
        self.width = width
        self.texts = []

    def embed(self, texts):
        self.texts += texts
        sums = [sum(_word_vector(word, self.width) for word in text.split()) for text in texts]
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)


def install_fake_files(home):
    """Files for the scripted models to be known by."""
    embedder = home / "checkpoints" / "sentence-transformers--all-mpnet-base-v2"
    embedder.mkdir(parents=True)
    (embedder / "config.json").write_text("{}")
    (home / "scripted.gguf").write_bytes(b"GGUF scripted")


def main():
    from deltaknn_cli.cli.main import app

    engine = ScriptedEngine()
    engine.calls = engine.read = deque(maxlen=0)
    if pause := float(os.environ.get("SCRIPTED_ROW_SECONDS", 0)):
        engine.before_row = lambda: (print("row", flush=True), time.sleep(pause))
    model_sources.load_engine = lambda *_: engine
    model_sources.load_embedder = lambda *_: BagOfWords(int(os.environ.get("SCRIPTED_WIDTH", 48)))
    app(prog_name="deltaknn")


if __name__ == "__main__":
    main()
