"""The engine behind `--server`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Generic

from deltaknn_cli.core.conversation import (
    Chat,
    ChooseStep,
    Conversation,
    Result,
    ScoreOptionsStep,
    Step,
    WriteStep,
)
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.hashing import seed
from deltaknn_cli.core.protocols import TokenStates
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.served.address import permitted_address
from deltaknn_cli.engines.served.client import ServerClient
from deltaknn_cli.engines.served.endpoint import HttpEndpoint, ServerDownError
from deltaknn_cli.engines.served.pool import ServerPool


class ServerEngine:
    """An `Engine` that spreads its work over one or more servers of the same model."""

    identity: str
    """What can change the replies. It holds no address, so a build can move between servers."""

    def __init__(self, urls: Sequence[str], model: str | None, runtime: Runtime) -> None:
        addresses = dict.fromkeys(permitted_address(url, runtime.allow_remote) for url in urls)
        self._endpoints = [HttpEndpoint(address) for address in addresses]
        try:
            self._servers = _probed(self._endpoints, model)
            self.identity = _agreed_identity(self._servers)
        except BaseException:
            self.close()
            raise
        self._pool = ServerPool(self._servers, runtime.concurrency)
        self.context_length = min(server.api.context_length for server in self._servers)

    @property
    def tokens_evaluated(self) -> int:
        return sum(server.api.tokens_evaluated for server in self._servers)

    @property
    def environment(self) -> Mapping[str, str]:
        kind, count = self._servers[0].api.kind, len(self._servers)
        return {
            "device": kind if count == 1 else f"{kind} ({count} servers)",
            kind: ", ".join(sorted({server.api.version for server in self._servers})),
        }

    def converse(self, conversations: Sequence[Conversation[Result]]) -> list[Result]:
        return self._pool.run(
            [ResumableConversation(conversation).continue_on for conversation in conversations]
        )

    def surprisal(self, chats: Sequence[Chat]) -> list[float]:
        return self._pool.run([partial(ServerClient.surprisal, chat=chat) for chat in chats])

    def states(self, chats: Sequence[Chat]) -> Iterator[TokenStates]:
        raise DeltaKnnError(
            "A server does not show its model's states.",
            "Use a GGUF file with --model, or leave out `probe` and name an --embedder.",
        )

    def count_tokens(self, chat: Chat) -> int:
        return len(self._pool.run([lambda server: server.tokeniser.tokens(chat, "")])[0])

    def render(self, chat: Chat) -> str:
        return self._servers[0].tokeniser.render(chat)

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.close()


class ResumableConversation(Generic[Result]):
    """A script under way. It keeps its place, so another server can take over at any step."""

    def __init__(self, conversation: Conversation[Result]) -> None:
        self._conversation = conversation
        self._answer = ""
        self._step: Step | None = None

    def continue_on(self, server: ServerClient) -> Result:
        script = self._conversation.script
        try:
            self._step = self._step or next(script)
            while True:
                self._step = script.send(self._outcome(self._step, server))
        except StopIteration as end:
            result: Result = end.value
            return result

    def _outcome(self, step: Step, server: ServerClient) -> object:
        chat, sampling = self._conversation.chat, self._conversation.sampling
        answer = self._answer + step.lead
        step_seed = seed(self._conversation.seed, len(answer))
        match step:
            case ScoreOptionsStep():
                return server.score_options(chat, answer, step)
            case ChooseStep():
                text = server.choose(chat, answer, step, sampling, step_seed)
            case WriteStep():
                text = server.write(chat, answer, step, sampling, step_seed)
        self._answer = answer + text
        return text


def _probed(endpoints: Sequence[HttpEndpoint], model: str | None) -> list[ServerClient]:
    """A client for each server that answers, as a build must be able to resume after losing one."""
    reachable = ServerPool(endpoints, concurrency=1)
    servers = []
    for endpoint in endpoints:
        try:
            servers.append(ServerClient(endpoint, model))
        except ServerDownError as error:
            reachable.retire(endpoint, error)
    return servers


def _agreed_identity(servers: Sequence[ServerClient]) -> str:
    if len({server.identity for server in servers}) > 1:
        identities = "; ".join(f"{server.root} is {server.identity}" for server in servers)
        raise DeltaKnnError(
            f"The servers differ in kind, model, weights or chat template: {identities}.",
            "Start them all alike.",
        )
    return servers[0].identity
