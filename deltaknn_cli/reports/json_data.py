"""Results as plain data. Scripts rely on the keys of every record, so none is ever removed."""

import os
from typing import Any

import msgspec

Record = dict[str, Any]


def plain(result: object) -> Record:
    """As JSON holds it: lists and dicts, with paths as text and NaN as None."""
    return msgspec.json.decode(msgspec.json.encode(result, enc_hook=os.fspath), type=Record)
