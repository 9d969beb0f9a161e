"""JSON over HTTP, with retries. A server's errors may echo the request, so none is quoted."""

import re
from collections.abc import Mapping
from typing import TypeVar

import httpx
import msgspec
import tenacity

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.engines.served.address import ServerAddress

Response = TypeVar("Response")

TIMEOUT = httpx.Timeout(600, connect=5)
ATTEMPTS = 6
BACK_OFF = tenacity.wait_exponential(0.25) + tenacity.wait_random(0, 0.1)
LONGEST_PAUSE_SECONDS = 60
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
TOO_LONG = re.compile(
    r"exceed_context_size|too large to process|maximum (context|input|model) length"
)


class ServerDownError(DeltaKnnError):
    """The server stopped answering. Another may take its work."""


class BadReplyError(DeltaKnnError):
    """The server is up, but refused the request or answered something else."""


class TransientError(Exception):
    """A failure that may be over by the next attempt."""

    def __init__(self, trouble: str, retry_after: str = "") -> None:
        super().__init__(trouble)
        seconds = int(retry_after[:9]) if retry_after.isdecimal() else 0
        self.asked_pause = min(seconds, LONGEST_PAUSE_SECONDS)


def _pause(state: tenacity.RetryCallState) -> float:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, TransientError)
    return max(failure.asked_pause, BACK_OFF(state))


class HttpEndpoint:
    """A connection to one server, which sends JSON and tries again after a transient failure."""

    def __init__(self, address: ServerAddress) -> None:
        self.root = address.root
        key = address.key()
        self._client = httpx.Client(
            base_url=address.root,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            verify=httpx.create_ssl_context(),
            # A proxy or a redirect would carry transcripts past the check on the address.
            trust_env=not address.is_loopback,
            follow_redirects=False,
        )

    def ask(
        self, path: str, response_type: type[Response], body: Mapping[str, object] | None = None
    ) -> Response:
        """POST the body, or GET if there is none."""
        try:
            return msgspec.json.decode(self._fetch(path, body), type=response_type)
        except TransientError as trouble:
            raise ServerDownError(
                f"The server at {self.root} failed {ATTEMPTS} times ({trouble}).",
                "Check that it is running, then try again; `build-matrix --resume` continues a "
                "build.",
            ) from None
        except (msgspec.DecodeError, UnicodeError):
            raise self.bad_reply(f"sent a reply to {path} that cannot be read") from None

    def bad_reply(self, what: str, fix: str = "The server's log may say why.") -> BadReplyError:
        return BadReplyError(f"The server at {self.root} {what}.", fix)

    def close(self) -> None:
        self._client.close()

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(TransientError),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=_pause,
        reraise=True,
    )
    def _fetch(self, path: str, body: Mapping[str, object] | None) -> bytes:
        try:
            response = self._client.request("GET" if body is None else "POST", path, json=body)
        except httpx.ReadTimeout:
            raise ServerDownError(
                f"The server at {self.root} gave no reply in {TIMEOUT.read:g} seconds.",
                "If it is only busy, lower `--concurrency`.",
            ) from None
        except httpx.RequestError as error:
            raise TransientError(type(error).__name__) from None
        if response.is_success:
            return response.content
        self._raise_if_lasting(path, response)
        raise TransientError(
            f"status {response.status_code}", response.headers.get("Retry-After", "")
        )

    def _raise_if_lasting(self, path: str, response: httpx.Response) -> None:
        status = response.status_code
        if status in (401, 403):
            raise DeltaKnnError(
                f"The server at {self.root} wants a valid key (status {status}).",
                "Set DELTAKNN_API_KEY, or OPENAI_API_KEY for OpenAI.",
            )
        if response.is_redirect:
            raise self.bad_reply("sent a redirect, which is never followed", "Give the final URL.")
        if status == 413 or TOO_LONG.search(response.text):
            raise PromptTooLongError(
                f"A text is too long for the server at {self.root}.",
                "Start the server with a longer context.",
            )
        if status not in TRANSIENT_STATUSES:
            raise self.bad_reply(
                f"refused a request to {path} (status {status})",
                "Check the URL, the model's name and the server's flags; its log may say more.",
            )
