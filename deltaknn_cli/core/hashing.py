"""Content hashes. They key the store, break ties and seed randomness, so they never change."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import msgspec


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def digest(*values: object) -> str:
    """A hash of plain data, dataclasses included, whatever the order of their fields."""
    return text_digest(json.dumps(msgspec.to_builtins(values), sort_keys=True))


def seed(*values: object) -> int:
    return int(digest(*values)[:7], 16)


def key_of(value: object, released: Sequence[str], **added: object) -> dict[str, Any]:
    """The fields of a value that go into the key of a stored result.

    These are the `released` fields, and each `added` one that differs from the value it had before
    it existed. So a new setting changes no stored key.
    """
    changed = (name for name, old in added.items() if getattr(value, name) != old)
    return {name: getattr(value, name) for name in (*released, *changed)}
