"""Self-contained HTML pages. Everything that a template prints is escaped."""

from datetime import date
from pathlib import Path

import jinja2

from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.spreadsheets import visible
from deltaknn_cli.reports import formats, verdict_screen, verdict_words
from deltaknn_cli.workflows.classification import DISCLAIMER, Classification


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deltaknn_cli.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=formats.number, amount=formats.amount, runs_of=formats.runs_of
    )
    page = environment.get_template(template).render(
        disclaimer=DISCLAIMER, interval=formats.interval, **values
    )
    write_file(path, visible(page).encode())


def write_classification_page(path: Path, result: Classification, details: bool) -> None:
    write_page(
        path,
        "classification.html",
        result=result,
        task=result.task,
        details=details,
        date=date.today().isoformat(),
        screens=verdict_screen,
        words=verdict_words,
    )
