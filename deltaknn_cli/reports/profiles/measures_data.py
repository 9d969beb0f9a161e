"""Measured texts as plain data: JSON, and a table with its codebook."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.core.transcript_sources import RECORDING
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.methods.profiling.measures import MEASURES, Measure
from deltaknn_cli.methods.profiling.profiles import Profile
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.table_files import variable_name, write_with_codebook
from deltaknn_cli.workflows.measuring.measure import MeasuredTexts

PERCENTILE = "The share of controls like this speaker who would score lower."


class Column(NamedTuple):
    """One column of the table, as its codebook describes it."""

    name: str
    title: str
    cell: Callable[[Document, Profile], Cell]
    heading: str = "Who"
    unit: str = ""
    definition: str = ""


def measures_record(measured: MeasuredTexts) -> Record:
    measures = measured.measures

    def of_text(document: Document, profile: Profile) -> Record:
        transcript = document.transcript
        record = {
            "id": transcript.id,
            "participant": document.person,
            "label": document.label,
            "metadata": transcript.metadata,
            "language": profile.sample.language.code or None,
            "measures": {name: profile.value(measure) for name, measure in measures.items()},
            "counted": [item.as_data() for item in profile.counted],
        }
        ranks = {name: _percentile(name, document, profile) for name in measures}
        return record | ({"percentiles": ranks} if measured.has_norms else {})

    described = ("heading", "title", "unit", "definition")
    return {
        "documents": list(map(of_text, measured.documents, measured.profiles)),
        "codebook": {n: {key: getattr(m, key) for key in described} for n, m in measures.items()},
    }


def write_measures(path: Path, measured: MeasuredTexts) -> None:
    columns: dict[str, Column] = {}
    for column in _columns(measured):
        # A lab's fact may have a measure's name, and the measure keeps it.
        reserved = MEASURES if column.heading == "Facts" else ()
        columns[variable_name(column.name, [*columns, *reserved])] = column
    rows = [
        {name: column.cell(document, profile) for name, column in columns.items()}
        for document, profile in zip(measured.documents, measured.profiles, strict=True)
    ]
    codebook = [
        {"variable": name, "title": c.title, "heading": c.heading, "unit": c.unit}
        | {"definition": c.definition}
        for name, c in columns.items()
    ]
    write_with_codebook(path, rows, codebook)


def _columns(measured: MeasuredTexts) -> Iterator[Column]:
    yield Column("id", "The text's id", lambda document, _: document.transcript.id)
    yield Column("label", "Its group", lambda document, _: document.label)
    yield Column("participant", "Who spoke", lambda document, _: document.person)
    yield Column("diagnosis", "The diagnosis as written", lambda document, _: document.diagnosis)
    yield Column("language", "The language", lambda _, profile: profile.sample.language.code)
    facts = {fact for document in measured.documents for fact in document.transcript.metadata}
    for fact in dict.fromkeys(("visit", *sorted(facts - {RECORDING}))):
        yield Column(fact, fact, partial(_fact, fact), "Facts")
    for name, measure in measured.measures.items():
        described = measure.heading, measure.unit, measure.definition
        yield Column(name, measure.title, partial(_value, measure), *described)
    for name, measure in measured.measures.items() if measured.has_norms else ():
        if name not in MEASURES:
            continue
        title, cell = f"{measure.title}: percentile", partial(_percentile, name)
        yield Column(f"{name}_percentile", title, cell, measure.heading, "0 to 100", PERCENTILE)


def _fact(fact: str, document: Document, _: Profile) -> Cell:
    return document.transcript.metadata.get(fact)


def _value(measure: Measure, _: Document, profile: Profile) -> Cell:
    return profile.value(measure)


def _percentile(name: str, _: Document, profile: Profile) -> Cell:
    return round(rank.percentile, 2) if (rank := profile.rank(name)) else None
