from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.task import LabelNames, PromptWording, Task, load_task
from deltaknn_cli.readers.options import ReadOptions, ReadResult
from deltaknn_cli.readers.reading import read_documents

Files = Mapping[str, str | bytes]


class Lab:
    """A folder that files are written into and then read from."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.task = load_task()

    def use_written_task(self) -> None:
        self.task = Task(
            name="mail",
            positive="spam",
            labels={"spam": LabelNames(), "ham": LabelNames()},
            prompt=PromptWording("Is it spam?"),
        )

    def write(self, files: Files) -> None:
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, files: Files | None = None, path: str = "", **options: Any) -> ReadResult:
        self.write(files or {})
        return read_documents([self.folder / path], self.task, ReadOptions(**options))

    def texts(self, files: Files | None = None, **options: Any) -> dict[str, str]:
        documents = self.read(files, **options).documents
        return {document.transcript.id: document.transcript.text for document in documents}

    def labels(self, files: Files | None = None, **options: Any) -> dict[str, str | None]:
        return {
            document.transcript.id: document.label
            for document in self.read(files, **options).documents
        }

    def refusal(self, files: Files | None = None, **options: Any) -> str:
        with pytest.raises(DeltaKnnError) as raised:
            self.read(files, **options)
        return str(raised.value).replace(f"{self.folder}/", "")


@pytest.fixture
def lab(tmp_path: Path) -> Lab:
    return Lab(tmp_path / "lab")
