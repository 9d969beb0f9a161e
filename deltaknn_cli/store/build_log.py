"""The builds that the store remembers, and the cells of those that were imported."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
import sqlalchemy as sa

from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.matrix import Cells, DeltaMatrix
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.store.database import Database, dataset_id_of, text_ids, timestamp
from deltaknn_cli.store.schema import builds, datasets, imported_cells, representatives, texts

NEWEST_FIRST = sa.select(builds, datasets.c.name).join(datasets).order_by(builds.c.id.desc())


class BuildRepository:
    """The builds of each dataset, and the cells of imported matrices."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, dataset: str) -> list[Build]:
        """A dataset's builds, newest first."""
        with self._database.transaction() as connection:
            rows = connection.execute(NEWEST_FIRST.where(datasets.c.name == dataset)).all()
            members = sa.select(texts.c.digest).join(representatives)
            return [
                Build(
                    dataset,
                    _settings(row.settings),
                    row.recipe,
                    row.fraction,
                    frozenset(
                        connection.scalars(members.where(representatives.c.build_id == row.id))
                    ),
                    row.imported_from,
                    row.started,
                    row.task,
                )
                for row in rows
            ]

    def last(self, dataset: str, task: str | None = None) -> Build | None:
        return next((build for build in self.of(dataset) if task in (None, build.task)), None)

    def last_of_each_task(self, dataset: str) -> list[Build]:
        return list({build.task: build for build in reversed(self.of(dataset))}.values())

    def remember(self, build: Build, imported: DeltaMatrix | None = None) -> None:
        """Makes this the last build. It takes the place of one with the same settings."""
        with self._database.transaction(write=True) as connection:
            identity = {
                "dataset_id": dataset_id_of(build.dataset),
                "recipe": build.recipe,
                "task": build.task,
                "imported_from": build.imported_from,
            }
            for row in connection.execute(sa.select(builds).filter_by(**identity)).all():
                if _settings(row.settings).key() == build.settings.key():
                    connection.execute(builds.delete().filter_by(id=row.id))
            identity["settings"] = msgspec.json.encode(build.settings).decode()
            started = build.started or timestamp()
            new = builds.insert().values(**identity, fraction=build.fraction, started=started)
            build_id = connection.execute(new).lastrowid
            ids = text_ids(connection)
            if members := [
                (build_id, ids[digest]) for digest in build.representatives if digest in ids
            ]:
                connection.execute(representatives.insert().values(members))
            if imported:
                keys = [
                    (ids[example.transcript.digest], example.label) for example in imported.examples
                ]
                connection.exec_driver_sql(
                    "INSERT OR IGNORE INTO imported_cells VALUES (?, ?, ?, ?, ?, ?)",
                    [
                        (build_id, *keys[i], *keys[j], float(value))
                        for i, j, value in zip(*imported.cells, imported.values, strict=True)
                    ],
                )

    def imported_matrix(self, build: Build, examples: Sequence[Example]) -> DeltaMatrix:
        """The cells of an imported build, among these examples.

        A cell holds only while both its texts keep the labels that they were imported with.
        """
        this_build = NEWEST_FIRST.where(
            datasets.c.name == build.dataset,
            builds.c.imported_from == build.imported_from,
            builds.c.task == build.task,
        )
        with self._database.transaction() as connection:
            query = sa.select(imported_cells).filter_by(build_id=connection.scalar(this_build))
            stored = connection.execute(query).all()
            ids = text_ids(connection)
        places = defaultdict(list)
        for index, example in enumerate(examples):
            places[ids[example.transcript.digest], example.label].append(index)
        cells = [
            (i, j, row.delta) for row in stored for i in places[row[1:3]] for j in places[row[3:5]]
        ]
        rows, columns, values = np.reshape(cells, (-1, 3)).T
        return DeltaMatrix.of(
            examples, Cells(rows.astype(np.intp), columns.astype(np.intp)), values
        )


def _settings(stored: str) -> BuildSettings:
    return msgspec.json.decode(stored, type=BuildSettings)
