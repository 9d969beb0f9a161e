"""A dataset's answers and parent, participants as given, withdrawals by dataset, and screeners.

It also writes out what older rows left unsaid, so that their readers need not know their age.
"""

import json
import re
from contextlib import suppress

import safetensors.numpy
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

UNSTATED_SETTINGS = {
    "layout": "system",
    "anchors": 0,
    "order": None,
    "neighbours": "embedder",
    "variants": False,
}
"""What a build did before each of these was a setting."""
PAPERS_SETTINGS = {
    "background": ["role", "context", "cues"],
    "reasoning": "guided",
    "scoring": "stated",
    "anchors": 0,
}


def _text(name: str, key: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, primary_key=key)


def upgrade() -> None:
    op.add_column("datasets", sa.Column("answers", sa.Text))
    op.add_column("datasets", sa.Column("made_from", sa.Text))
    op.add_column("datasets", sa.Column("language", sa.Text))
    op.add_column("builds", sa.Column("task", sa.Text, nullable=False, server_default=""))
    op.add_column("documents", sa.Column("given_participant", sa.Text))
    op.add_column("documents", sa.Column("marks", sa.Text))
    op.execute("UPDATE documents SET given_participant = participant WHERE participant != name")
    op.create_table("locations", _text("path", key=True))
    _withdrawals()
    _screeners()
    _build_settings()
    _document_files()
    _reply_sections()


def _withdrawals() -> None:
    """A withdrawal did not say which dataset it was about, so it holds for all that there are."""
    connection = op.get_bind()
    datasets = sorted(connection.scalars(sa.text("SELECT name FROM datasets")))
    marks = connection.execute(sa.text("SELECT * FROM withdrawals")).mappings().all()
    op.drop_table("withdrawals")
    columns = _text("digest", True), _text("salt"), _text("person", True), _text("datasets", True)
    table = op.create_table("withdrawals", *columns)
    op.bulk_insert(table, [{**mark, "datasets": json.dumps(datasets)} for mark in marks])


def _screeners() -> None:
    automatic = sa.Column("automatic", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("screeners", automatic)
    dataset = sa.ForeignKey("datasets.id", ondelete="CASCADE")
    table = op.create_table(
        "screener_origins",
        _text("fingerprint", key=True),
        sa.Column("dataset_id", sa.Integer, dataset, nullable=False),
        _text("name"),
    )
    origins = {}
    fitted = sa.text("SELECT dataset_id, name, content FROM screeners WHERE content IS NOT NULL")
    for dataset_id, name, content in op.get_bind().execute(fitted):
        # A damaged screener is refused when it is used, and must not keep the store from opening.
        with suppress(safetensors.SafetensorError, KeyError, TypeError, ValueError):
            card = json.loads(safetensors.numpy.load(content)["card"].tobytes())
            origins[card["fingerprint"]] = {"dataset_id": dataset_id, "name": name}
    op.bulk_insert(table, [{"fingerprint": key, **origin} for key, origin in origins.items()])


def _build_settings() -> None:
    """Every setting is stated, and so is the preset that a build began from."""
    connection = op.get_bind()
    update = sa.text("UPDATE builds SET settings = :settings WHERE id = :id")
    for build in connection.execute(sa.text("SELECT * FROM builds")).all():
        # One damaged build must not keep the store from opening.
        with suppress(TypeError, ValueError):
            settings = UNSTATED_SETTINGS | json.loads(build.settings)
            settings.pop("probe", None)
            is_papers = settings.pop("borrowed", False) or build.imported_from
            is_papers = is_papers or PAPERS_SETTINGS.items() <= settings.items()
            settings["preset"] = "paper" if is_papers else None
            connection.execute(update, {"id": build.id, "settings": json.dumps(settings)})


def _document_files() -> None:
    """The first format kept a document's file only as a part of its source."""
    connection = op.get_bind()
    place = re.compile(r"(?:, sheet .*)?, row \d+$")
    connection.connection.create_function("file_of", 1, lambda source: place.sub("", source))
    op.execute("UPDATE documents SET origin = file_of(source) WHERE coalesce(origin, '') = ''")


def _reply_sections() -> None:
    """The first format kept a reply's text in one piece: one section, with no lead."""
    connection = op.get_bind()
    # SQLite's own length() stops at a NUL, which a model may write.
    connection.connection.create_function("characters", 1, len)
    op.execute(
        "UPDATE replies SET sections = json_array(0, characters(text)) "
        "WHERE text IS NOT NULL AND sections IS NULL"
    )
