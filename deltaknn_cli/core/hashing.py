"""Content hashes. They key the store, break ties and seed randomness, so they never change."""

import hashlib
import json

import msgspec


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def digest(*values: object) -> str:
    """A hash of plain data, dataclasses included, whatever the order of their fields."""
    return text_digest(json.dumps(msgspec.to_builtins(values), sort_keys=True))


def seed(*values: object) -> int:
    return int(digest(*values)[:7], 16)
