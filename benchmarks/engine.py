"""The engine against other ways of getting the same replies: python -m benchmarks.engine MODEL.

A row is one demonstration and many targets, as in `build-matrix`. A cohort gives each text its own
four demonstrations, as in `classify`, `evaluate`, `fit` and `study`. Each is scored, and written
about. Contenders take turns, so that a change in the machine's pace hits all alike.
"""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from benchmarks.contenders import LlamaLoop, OneContextACall, Ours, Server
from deltaknn_cli.core.files import bundled
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.settings import BuildSettings, Runtime
from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.engines.llama.cache import CacheCapacity, CacheConfig, KvCache, SequenceInput
from deltaknn_cli.engines.llama.llama_engine import LlamaEngine
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.reading import read_documents

TASK = load_task()
PROMPT = Prompt.of(TASK, BuildSettings())
JOBS = ("row-scored", "row-written", "cohort-scored", "cohort-written")
RAW_TOKENS = 512
FAVOURITES = 12
"""The demonstrations that a cohort's contexts are drawn from."""


class Texts:
    """Sample descriptions, joined or cut to about so many words."""

    def __init__(self, words):
        documents = read_documents([bundled("sample_data")], TASK, ReadOptions()).documents
        self.pool = " ".join(each.transcript.text for each in documents).split() * 2
        self.words, self.random = words, random.Random(0)

    def draw(self, count):
        starts = (self.random.randrange(len(self.pool) // 2) for _ in range(count))
        lengths = (round(self.words * self.random.uniform(0.5, 1.5)) for _ in range(count))
        return [" ".join(self.pool[a : a + n]) for a, n in zip(starts, lengths, strict=True)]

    def examples(self, count):
        return [Example(Transcript("", text, ""), "P") for text in self.draw(count)]

    def row(self, targets):
        return PROMPT.chats(tuple(self.examples(1)), self.draw(targets))

    def cohort(self, contexts, targets):
        shown = self.examples(FAVOURITES)
        picks = sorted(self.random.sample(range(FAVOURITES), 4) for _ in range(contexts))
        rows = (PROMPT.chats(tuple(shown[i] for i in pick), self.draw(targets)) for pick in picks)
        return [chat for row in rows for chat in row]


def raw_speed(engine):
    """Tokens a second of one prompt in an empty cache, as llama-bench's pp512 measures it."""
    config = CacheConfig(CacheCapacity(RAW_TOKENS, 1), RAW_TOKENS, RAW_TOKENS, outputs=1)
    prompt = SequenceInput(random.choices(range(engine.weights.vocabulary_size), k=RAW_TOKENS))
    with closing(KvCache(engine.weights, config)) as cache:
        # The first reading touches the memory, and is not timed.
        for _ in range(2):
            cache.drop(0)
            started = time.perf_counter()
            cache.decode([(0, prompt)])
        return RAW_TOKENS / (time.perf_counter() - started)


def race(job, contenders, calls, new_tokens):
    engine = contenders[0].engine
    found, seconds, tokens, raw = defaultdict(list), Counter(), Counter(), []
    for chats in calls:
        raw.append(raw_speed(engine))
        for each in contenders:
            started, before = time.perf_counter(), engine.tokens_evaluated
            replies = each.write(chats, new_tokens) if "written" in job else each.score(chats)
            seconds[each.name] += time.perf_counter() - started
            tokens[each.name] += engine.tokens_evaluated - before
            found[each.name] += replies
    for name, replies in found.items():
        if "written" in job:
            note = f"{np.mean([len(engine.vocabulary.tokenise(t)) for t in replies]):.0f} written"
        else:
            note = f"within {np.fmax.reduce(np.abs(np.subtract(replies, found[Ours.name]))):.4f}"
        if tokens[name]:
            speed = tokens[name] / seconds[name]
            note += f"; {speed:.0f} tokens a second, {speed / np.mean(raw):.0%} of raw"
        each, ratio = seconds[name] / len(replies), seconds[name] / seconds[Ours.name]
        print(f"{job:16}{name:30}{each:7.3f} s a reply {ratio:5.2f}x  {note}", flush=True)


def parsed():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--llama-server", type=Path, help="the program, to race it too")
    parser.add_argument("--slots", type=int, nargs="+", default=[1, 32], help="a server for each")
    parser.add_argument("--loop", action="store_true", help="race llama-cpp-python's Llama too")
    parser.add_argument("--alone", action="store_true", help="race one context a call too")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--words", type=int, default=150, help="in a text, on average")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--targets", type=int, default=32, help="in a row")
    parser.add_argument("--contexts", type=int, default=32, help="in a cohort")
    parser.add_argument("--anchors", type=int, default=13, help="scored beside each text")
    parser.add_argument("--new-tokens", type=int, default=200)
    return parser.parse_args()


def main():
    arguments = parsed()
    texts = Texts(arguments.words)
    draw = {
        "row-scored": lambda: texts.row(arguments.targets),
        "row-written": lambda: texts.row(arguments.targets),
        "cohort-scored": lambda: texts.cohort(arguments.contexts, 1 + arguments.anchors),
        "cohort-written": lambda: texts.cohort(arguments.contexts, 1),
    }
    calls = {job: [draw[job]() for _ in range(arguments.rounds)] for job in arguments.jobs}
    with ExitStack() as stack:
        runtime = Runtime(threads=arguments.threads)
        engine = stack.enter_context(closing(LlamaEngine(arguments.model, runtime)))
        print(json.dumps(engine.environment))
        chats = (chat for own in calls.values() for call in own for chat in call)
        length = max(map(engine.count_tokens, chats)) + arguments.new_tokens + 32
        peers = [stack.enter_context(LlamaLoop(engine, length).load())] if arguments.loop else []
        for slots in arguments.slots if arguments.llama_server else ():
            peers += [
                stack.enter_context(Server(engine, length).load(arguments.llama_server, slots))
            ]
        # Every slot starts with the background already read.
        for each in (Ours(engine), *peers):
            each.write(PROMPT.chats((), list(map(str, range(getattr(each, "slots", 1))))), 2)
        for job, own in calls.items():
            alone = [OneContextACall(engine)] if arguments.alone and "cohort" in job else []
            race(job, [Ours(engine), *alone, *peers], own, arguments.new_tokens)


if __name__ == "__main__":
    main()
