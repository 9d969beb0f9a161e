"""Which column of a table holds what. A dataset keeps it, to read the next export alike."""

from collections.abc import Mapping
from dataclasses import dataclass

from deltaknn_cli.core.errors import some


@dataclass(frozen=True)
class TableLayout:
    """The meaning of each column of a table."""

    header: tuple[str, ...]
    columns: Mapping[str, str]
    """By meaning: text, id, participant, event, instance, task, speaker, start, end, length."""
    labels: tuple[str, ...]
    """Columns that each hold the label."""
    classes: tuple[str, ...]
    """Columns that are each named after a label, and hold 1 in its rows."""
    facts: Mapping[str, str]

    @property
    def has_ids(self) -> bool:
        return "id" in self.columns or "participant" in self.columns

    @property
    def has_turns(self) -> bool:
        return "speaker" in self.columns or "start" in self.columns

    @property
    def summary(self) -> str:
        labels = " and ".join(self.labels) or " or ".join(self.classes)
        meanings = {**self.columns, "label": labels, **self.facts}
        used = {*meanings.values(), *self.labels, *self.classes}
        unused = [name for name in self.header if name not in used]
        read = ", ".join(f"{meaning} = {name}" for meaning, name in meanings.items() if name)
        return f"{read}; not kept: {some(unused)} (see --fact)" if unused else read
