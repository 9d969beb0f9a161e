"""The commands that look after a store. None asks first, as if given `--yes`."""

from collections.abc import Sequence
from pathlib import Path

from deltaknn_cli.api.base import AnyPath, Commands
from deltaknn_cli.core.errors import plain_file_errors
from deltaknn_cli.reports.records import Record, plain
from deltaknn_cli.workflows import forget, upkeep

Datasets = str | Sequence[str]


class UpkeepCommands(Commands):
    def forget(
        self, *names: str, dataset: Datasets = (), everywhere: bool = False, withdraw: bool = True
    ) -> Record:
        """They stay out until they are readmitted, whatever `withdraw` says."""
        with plain_file_errors():
            whom = _whom(names, dataset, everywhere)
            return plain(forget.forget(forget.plan_erasure(self.path, whom)))

    def readmit(self, *names: str, dataset: Datasets = (), everywhere: bool = False) -> Record:
        with plain_file_errors():
            forget.readmit(self.path, _whom(names, dataset, everywhere))
        return plain({"readmitted": names})

    def backup(self, file: AnyPath | None = None) -> Record:
        with plain_file_errors():
            return plain({"path": upkeep.back_up(self.path, Path(file) if file else None)})

    def restore(self, backup: AnyPath) -> Record:
        with plain_file_errors():
            return plain(upkeep.carry_out(upkeep.plan_restoration(self.path, Path(backup))))

    def merge(self, *stores: AnyPath) -> Record:
        with plain_file_errors():
            return plain({"replies_added": upkeep.merge(self.path, list(map(Path, stores)))})


def _whom(names: Sequence[str], datasets: Datasets, everywhere: bool) -> forget.Whom:
    return forget.Whom(names, [datasets] if isinstance(datasets, str) else datasets, everywhere)
