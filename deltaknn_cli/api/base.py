"""What every method of a `Lab` starts from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from deltaknn_cli.core.errors import plain_file_errors
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.workflows.choices import Choices
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.screening.repository import store_for

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Commands:
    path: Path
    runtime: Runtime

    @contextmanager
    def _open(self, dataset: str, screener: str | None = None) -> Iterator[OpenDataset]:
        with plain_file_errors(), store_for(self.path, screener) as store:
            yield OpenDataset(store, dataset, self.runtime)


def taken(keywords: dict[str, Any], group: Any) -> dict[str, Any]:
    """Removes the keywords that are fields of this dataclass, and returns them."""
    return {each.name: keywords.pop(each.name) for each in fields(group) if each.name in keywords}


def models_among(keywords: dict[str, Any]) -> Choices:
    names = ("model", "servers", "embedder")
    return Choices(**{name: keywords.pop(name) for name in names if name in keywords})
