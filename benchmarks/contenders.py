"""Ways of getting the same replies from one GGUF file. Each is given the very same tokens."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import groupby

import httpx
import llama_cpp
import numpy as np

from deltaknn_cli.core.conversation import Conversation, Sampling, ScoreOptionsStep, WriteStep

LABELS = ScoreOptionsStep("Answer:", (" dementia", " healthy"))
# A small model goes on from here for as long as it is allowed to, so all write the same amount.
LEAD = "Here are fifty numbered observations on the text.\n1. The speaker"
SAMPLING = Sampling()


class Ours:
    name = "deltaknn"

    def __init__(self, engine):
        self.engine = engine

    def score(self, chats):
        return [first / (first + second) for first, second in self.follow(chats, LABELS, 0)]

    def write(self, chats, tokens):
        return self.follow(chats, WriteStep(LEAD, tokens), tokens)

    def follow(self, chats, step, tokens):
        def script():
            return (yield step)

        return self.engine.converse([Conversation(c, script(), tokens, SAMPLING, 0) for c in chats])


class OneContextACall(Ours):
    name = "deltaknn, one context a call"

    def follow(self, chats, step, tokens):
        rows = groupby(chats, lambda chat: chat.examples)
        return [each for _, row in rows for each in Ours.follow(self, list(row), step, tokens)]


class Peer:
    def __init__(self, engine, context_length):
        self.engine, self.context_length = engine, context_length
        self.firsts = [engine.vocabulary.tokenise(option)[0] for option in LABELS.options]

    def tokens(self, chat, lead):
        return self.engine.vocabulary.tokenise(self.engine.render(chat) + lead)


class LlamaLoop(Peer):
    """llama-cpp-python's own class, which keeps the prefix that one prompt shares with the last."""

    name = "Llama, one prompt at a time"

    @contextmanager
    def load(self):
        weights = self.engine.weights
        self.llama = llama_cpp.Llama(
            str(weights.path),
            n_ctx=self.context_length,
            n_threads=weights.threads,
            n_threads_batch=weights.threads,
            n_gpu_layers=-1,
            flash_attn=True,
            verbose=False,
        )
        with closing(self.llama):
            yield self

    def score(self, chats):
        scores = []
        for chat in chats:
            next(self.llama.generate(self.tokens(chat, LABELS.lead)))
            logits = llama_cpp.llama_get_logits_ith(self.llama.ctx, -1)
            scores.append(1 / (1 + np.exp(logits[self.firsts[1]] - logits[self.firsts[0]])))
        return scores

    def write(self, chats, tokens):
        options = {"max_tokens": tokens, **vars(SAMPLING)}
        completions = (self.llama.create_completion(self.tokens(c, LEAD), **options) for c in chats)
        return [completion["choices"][0]["text"] for completion in completions]


@contextmanager
def llama_server(program, model, slots, context_length, threads):
    """Gives the URL of a server with a slot for each request in flight."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--port {port} -np {slots} -c {context_length * slots} -t {threads} -fa on -ngl 999"
    command = [program, "-m", model, *options.split(), "--log-disable"]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"{url}/health", trust_env=False).is_success:
                        break
                time.sleep(0.2)
            yield url
        finally:
            process.kill()


class Server(Peer):
    @contextmanager
    def load(self, program, slots):
        self.name, self.slots = f"llama-server, {slots} slot{'s' * (slots > 1)}", slots
        weights = self.engine.weights
        with (
            llama_server(program, weights.path, slots, self.context_length, weights.threads) as url,
            httpx.Client(base_url=url, timeout=900, trust_env=False) as self.client,
        ):
            yield self

    def score(self, chats):
        scores = []
        for reply in self.complete(chats, LABELS.lead, n_predict=1, n_probs=20):
            listed = reply.get("completion_probabilities", [{"top_logprobs": []}])[0]
            top = {each["id"]: each["logprob"] for each in listed["top_logprobs"]}
            first, second = np.exp([top.get(token, np.nan) for token in self.firsts])
            scores.append(first / (first + second))
        return scores

    def write(self, chats, tokens):
        replies = self.complete(chats, LEAD, n_predict=tokens, **vars(SAMPLING))
        return [reply["content"] for reply in replies]

    def complete(self, chats, lead, **options):
        def one(chat):
            request = {"prompt": self.tokens(chat, lead), "cache_prompt": True, **options}
            request["samplers"] = ["top_k", "temperature"]
            return self.client.post("/completion", json=request).raise_for_status().json()

        with ThreadPoolExecutor(self.slots) as pool:
            return list(pool.map(one, chats))
