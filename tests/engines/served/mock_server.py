"""A server on loopback that answers in the shapes of vLLM and of OpenAI's embeddings.

Its tokens are characters, and three control tokens.
"""

import json
import math
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

Json = dict[str, Any]

CONTROL_TOKENS = {"<|im_end|>": 1, "</s>": 2, "[INST]": 3}
TOKEN = re.compile("|".join(map(re.escape, CONTROL_TOKENS)) + "|.", re.DOTALL)
COMPLETIONS, EMBEDDINGS = "/v1/completions", "/v1/embeddings"


def encode(text: str) -> list[int]:
    return [CONTROL_TOKENS.get(piece) or ord(piece) for piece in TOKEN.findall(text)]


def decode(tokens: list[int]) -> str:
    names = {token: name for name, token in CONTROL_TOKENS.items()}
    return "".join(names.get(token) or chr(token) for token in tokens)


@dataclass
class Response:
    """Status 0 drops the connection."""

    status: int
    body: object = ""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class MockServer:
    models: tuple[str, ...] = ("mock-8b",)
    owner: str = "vllm"
    weights: str = "lab/mock-8b"
    context_length: int = 2000
    preamble: str = ""
    system_role: str = "kept"
    ignored_fields: tuple[str, ...] = ()
    raw_logprobs: bool = True
    likeliest: dict[str, float] = field(default_factory=lambda: {"d": 0.6, "h": 0.2})
    """Any other next token has a probability of 0.001, and is listed only when it is sampled."""
    embedding_limit: int = 8192
    cuts_embeddings: bool = False
    intercept: Callable[[Json], Response | None] = lambda _: None
    """Sees each request for a completion or an embedding, and may answer in the model's place."""

    def __post_init__(self) -> None:
        self.requests: list[tuple[str, Json]] = []
        self.authorisations: set[str | None] = set()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self._http.socket.listen(64)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self._stopped = False
        Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self._http.shutdown()
        self._http.server_close()

    def fail_next(self, *responses: Response) -> None:
        pending = deque(responses)
        self.intercept = lambda _: pending.popleft() if pending else None

    def bodies(self, path: str = COMPLETIONS) -> list[Json]:
        return [body for asked, body in self.requests if asked == path]

    def respond(self, path: str, body: Json) -> Response:
        if self._stopped:
            return Response(0)
        self.requests.append((path, body))
        if path in (COMPLETIONS, EMBEDDINGS) and (response := self.intercept(body)):
            return response
        routes: dict[str, Callable[[Json], Response]] = {
            "/v1/models": self._models,
            "/version": lambda _: Response(200, {"version": "0.12.0"}),
            "/tokenize": self._tokenize,
            "/detokenize": lambda body: Response(200, {"prompt": decode(body["tokens"])}),
            COMPLETIONS: self._complete,
            EMBEDDINGS: self._embed,
        }
        known = {name: value for name, value in body.items() if name not in self.ignored_fields}
        return routes[path](known) if path in routes else Response(404)

    def _models(self, _: Json) -> Response:
        card = {"owned_by": self.owner, "root": self.weights, "max_model_len": self.context_length}
        return Response(200, {"data": [{"id": model, **card} for model in self.models]})

    def _tokenize(self, body: Json) -> Response:
        if "prompt" in body:
            return Response(200, {"tokens": encode(body["prompt"])})
        turns = [(message["role"], message["content"]) for message in body["messages"]]
        if turns[0][0] == "system" and self.system_role == "refused":
            return Response(400, {"error": {"message": "System role not supported"}})
        if self.system_role == "dropped":
            turns = [turn for turn in turns if turn[0] != "system"]
        text = "".join(f"{role}: {content}<|im_end|>" for role, content in turns)
        return Response(200, {"tokens": encode(f"{self.preamble}{text}assistant: ")})

    def _complete(self, body: Json) -> Response:
        prompt = body["prompt"]
        options = (body.get("structured_outputs") or {}).get("choice")
        text = options[-1] if options else " some words\nand more"
        for stop in body.get("stop", []):
            text = text.partition(stop)[0]
        choice: Json = {"text": text, "finish_reason": "stop", "logprobs": None}
        if "logprobs" in body:
            listed = dict(self.likeliest)
            for forced in decode(body.get("allowed_token_ids", [])):
                listed = {forced: 0.001} | listed if self.raw_logprobs else {forced: 1}
            top = {f"token_id:{ord(token)}": math.log(p) for token, p in listed.items()}
            choice["logprobs"] = {"top_logprobs": [top]}
        if "prompt_logprobs" in body:
            scored = [{token: {"logprob": -token / 100, "rank": 1}} for token in prompt[1:]]
            choice["prompt_logprobs"] = [None, *scored]
        usage = {"total_tokens": len(prompt) + 1, "prompt_tokens_details": {"cached_tokens": 10}}
        return Response(200, {"choices": [choice], "usage": usage})

    def _embed(self, body: Json) -> Response:
        """The vector counts the words "boy" and "girl"."""
        words = body["input"].split()
        if len(words) > self.embedding_limit and not self.cuts_embeddings:
            message = f"This model's maximum context length is {self.embedding_limit} tokens."
            return Response(400, {"error": {"message": message}})
        words = words[: self.embedding_limit]
        data = [{"index": 0, "embedding": [words.count("boy"), words.count("girl")]}]
        return Response(200, {"data": data, "usage": {"prompt_tokens": len(words)}})


def _handler_for(mock: MockServer) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            mock.authorisations.add(self.headers.get("Authorization"))
            response = mock.respond(self.path.partition("?")[0], json.loads(sent or b"{}"))
            if not response.status:
                self.close_connection = True
                return
            body = response.body if isinstance(response.body, str) else json.dumps(response.body)
            self.send_response(response.status)
            for name, value in {"Content-Length": len(body.encode()), **response.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self) -> None:
            self.do_GET()

        def log_message(self, format: str, *args: object) -> None:
            pass

    return Handler
