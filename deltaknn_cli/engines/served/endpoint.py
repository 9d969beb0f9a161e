"""JSON over HTTP, with retries. A server's errors may echo the request, so none is quoted."""

import random
import re
import time
from collections.abc import Mapping
from typing import TypeVar

import httpx
import msgspec

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.engines.served.address import Address

Shape = TypeVar("Shape")

TIMEOUT = httpx.Timeout(600, connect=5)
BACK_OFF_SECONDS = (0.25, 0.5, 1.0, 2.0, 4.0)
LONGEST_PAUSE_SECONDS = 60
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
TOO_LONG = re.compile(
    r"exceed_context_size|too large to process|maximum (context|input|model) length"
)


class ServerDownError(DeltaKnnError):
    """The server stopped answering. Another may take its work."""


class BadReplyError(DeltaKnnError):
    """The server is up, but refused the request or answered something else."""


class Endpoint:
    def __init__(self, address: Address) -> None:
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

    def ask(self, path: str, shape: type[Shape], body: Mapping[str, object] | None = None) -> Shape:
        """POST the body, or GET if there is none."""
        try:
            return msgspec.json.decode(self._fetch(path, body), type=shape)
        except (msgspec.DecodeError, UnicodeError):
            raise self.bad_reply(f"sent a reply to {path} that cannot be read") from None

    def bad_reply(self, what: str, fix: str = "The server's log may say why.") -> BadReplyError:
        return BadReplyError(f"The server at {self.root} {what}.", fix)

    def close(self) -> None:
        self._client.close()

    def _fetch(self, path: str, body: Mapping[str, object] | None) -> bytes:
        for pause in (*BACK_OFF_SECONDS, None):
            asked_pause = 0
            try:
                response = self._client.request("GET" if body is None else "POST", path, json=body)
            except httpx.ReadTimeout:
                raise ServerDownError(
                    f"The server at {self.root} gave no reply in {TIMEOUT.read:g} seconds.",
                    "If it is only busy, lower `--concurrency`.",
                ) from None
            except httpx.RequestError as error:
                trouble = type(error).__name__
            else:
                if response.is_success:
                    return response.content
                self._raise_if_lasting(path, response)
                trouble = f"status {response.status_code}"
                asked_pause = _retry_after(response)
            if pause is not None:
                time.sleep(max(asked_pause, pause * random.uniform(0.75, 1.25)))
        raise ServerDownError(
            f"The server at {self.root} failed {len(BACK_OFF_SECONDS) + 1} times ({trouble}).",
            "Check that it is running, then try again; `build-matrix --resume` continues a build.",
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
        if status not in PASSING_STATUSES:
            raise self.bad_reply(
                f"refused a request to {path} (status {status})",
                "Check the URL, the model's name and the server's flags; its log may say more.",
            )


def _retry_after(response: httpx.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), LONGEST_PAUSE_SECONDS) if seconds.isdecimal() else 0
