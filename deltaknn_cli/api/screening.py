"""The commands that make a screener, and give verdicts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from deltaknn_cli.api.base import AnyPath, Commands, models_among, taken
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.reports.records import Record, classification_record, plain
from deltaknn_cli.reports.screener_records import screener_record
from deltaknn_cli.studies.screeners import fitting
from deltaknn_cli.workflows.classify import ClassifyOptions, classify
from deltaknn_cli.workflows.screening import repository


class ScreeningCommands(Commands):
    def fit(
        self,
        name: str | None = None,
        *,
        dataset: str = "train",
        methods: Sequence[str] = (),
        sensitivity: float | None = None,
        shareable: bool = False,
        target: str | None = None,
        seed: int = 0,
        replace: bool = False,
        dry_run: bool = False,
        **tuning: Annotated[Any, MethodSettings],
    ) -> Record:
        members = tuple(methods.replace(",", " ").split() if isinstance(methods, str) else methods)
        choices = models_among(tuning)
        options = fitting.FitOptions(
            *(name, members, sensitivity, shareable, target, seed, replace),
            MethodSettings(**tuning),
            choices,
        )
        with self._open(dataset) as opened:
            if dry_run:
                return {"dry_run": True} | plain(fitting.cost(opened, options))
            return plain({"screener": screener_record(fitting.fit(opened, options))})

    def classify(
        self,
        *paths: AnyPath,
        dataset: str = "train",
        method: str | None = None,
        rationale: bool | None = None,
        participant: str | None = None,
        speaker: str | None = None,
        screener: AnyPath | None = None,
        prevalence: float | None = None,
        **tuning: Annotated[Any, MethodSettings],
    ) -> Record:
        """The other keywords are `classify`'s flags, such as `anchors` and `name_pattern`."""
        reading, choices = taken(tuning, ReadOptions), models_among(tuning)
        options = ClassifyOptions(
            method,
            MethodSettings(**tuning),
            choices,
            rationale,
            os.fspath(screener) if screener else None,
            prevalence,
            participant,
            ReadOptions(speaker=speaker or (), **reading),
        )
        with self._open(dataset, options.screener) as opened:
            return plain(classification_record(classify(opened, list(map(Path, paths)), options)))

    def export_screener(
        self, path: AnyPath, *, screener: str | None = None, dataset: str = "train"
    ) -> Record:
        with self._open(dataset) as opened:
            repository.export(opened, Path(path), screener)
        return {"path": os.fspath(path)}
