"""Which servers may be sent transcripts, and with what key. Nothing here touches the network."""

import ipaddress
import os
from dataclasses import dataclass

import httpx

from deltaknn_cli.core.errors import DeltaKnnError, UsageError

OPENAI = "https://api.openai.com"


@dataclass(frozen=True)
class ServerAddress:
    """A server's URL that has been checked, and whether it is on this machine."""

    root: str
    """The URL up to, and without, `/v1`."""
    is_loopback: bool

    def key(self) -> str:
        names = ["OPENAI_API_KEY"] if self.root == OPENAI else []
        for name in (*names, "DELTAKNN_API_KEY"):
            key = os.environ.get(name, "").strip()
            if not (key.isascii() and key.isprintable()):
                raise DeltaKnnError(f"{name} holds characters that no key has.", "Set it again.")
            if key:
                return key
        return ""


def permitted_address(text: str, allow_remote: bool) -> ServerAddress:
    url = _parsed(text)
    address = ServerAddress(str(url).rstrip("/").removesuffix("/v1"), _is_loopback(url.host))
    if not (address.is_loopback or allow_remote):
        raise DeltaKnnError(
            f"{address.root} is not a loopback address, so transcripts would leave this machine.",
            "Add `--allow-remote` if your data agreement permits that.",
        )
    return address


def _parsed(text: str) -> httpx.URL:
    """The URL that the text spells. No error quotes the text, because a key may be part of it."""
    try:
        # The parser that will connect must be the one that is checked.
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable:
        raise UsageError("A server's address is not a URL.", "Write it as http://127.0.0.1:8000.")
    if url.userinfo or "?" in text or "#" in text:
        raise UsageError(
            "A server's URL is remembered, so it may hold no credentials, query or fragment.",
            "Put the key in DELTAKNN_API_KEY.",
        )
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
