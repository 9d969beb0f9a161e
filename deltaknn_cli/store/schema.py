"""The tables as the newest migration leaves them. A test checks that the two agree."""

import sqlalchemy as sa

REVISION = "0003"

metadata = sa.MetaData()


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _text(name: str, unique: bool = False, key: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, unique=unique, primary_key=key)


def _refers(name: str, table: sa.Table, key: bool = False) -> sa.Column[int]:
    target = sa.ForeignKey(table.c.id, ondelete="CASCADE")
    return sa.Column(name, sa.Integer, target, nullable=False, primary_key=key)


datasets = sa.Table(
    "datasets",
    metadata,
    _id(),
    _text("name", unique=True),
    _text("task"),
    sa.Column("layouts", sa.Text),
    sa.Column("name_pattern", sa.Text),
    sa.Column("answers", sa.Text),
    sa.Column("made_from", sa.Text),
    sa.Column("language", sa.Text),
)

# With AUTOINCREMENT no id is ever reused, so a running command cannot take a new row for one that
# was erased meanwhile.
texts = sa.Table(
    "texts", metadata, _id(), _text("digest", unique=True), _text("body"), sqlite_autoincrement=True
)

documents = sa.Table(
    "documents",
    metadata,
    _refers("dataset_id", datasets, key=True),
    _text("name", key=True),
    _refers("text_id", texts),
    sa.Column("label", sa.Text),
    _text("participant"),
    _text("details"),
    _text("source"),
    sa.Column("diagnosis", sa.Text),
    sa.Column("times", sa.Text),
    sa.Column("origin", sa.Text),
    sa.Column("given_participant", sa.Text),
    sa.Column("marks", sa.Text),
    sa.Index("ix_documents_text_id", "text_id"),
)

recipes = sa.Table("recipes", metadata, _id(), _text("digest", unique=True), _text("description"))

environments = sa.Table("environments", metadata, _id(), _text("description", unique=True))

contexts = sa.Table(
    "contexts", metadata, _id(), _text("digest", unique=True), sqlite_autoincrement=True
)

demonstrations = sa.Table(
    "demonstrations",
    metadata,
    _refers("context_id", contexts, key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _refers("text_id", texts),
    _text("label"),
)

replies = sa.Table(
    "replies",
    metadata,
    _refers("context_id", contexts, key=True),
    _refers("recipe_id", recipes, key=True),
    sa.Column("run", sa.Integer, primary_key=True),
    _refers("target_id", texts, key=True),
    sa.Column("score", sa.Double, nullable=False),
    sa.Column("label_mass", sa.Double),
    sa.Column("text", sa.Text),
    sa.Column("repaired", sa.Boolean, nullable=False),
    _refers("environment_id", environments),
    # `score` is the first label's probability. Of more than two labels, this holds them all.
    sa.Column("probabilities", sa.LargeBinary),
    sa.Column("sections", sa.Text),
    sqlite_with_rowid=False,
)

builds = sa.Table(
    "builds",
    metadata,
    _id(),
    _refers("dataset_id", datasets),
    _text("settings"),
    _text("recipe"),
    sa.Column("fraction", sa.Double, nullable=False),
    sa.Column("imported_from", sa.Text),
    _text("started"),
    sa.Column("task", sa.Text, nullable=False, server_default=""),
    sqlite_autoincrement=True,
)

representatives = sa.Table(
    "representatives",
    metadata,
    _refers("build_id", builds, key=True),
    _refers("text_id", texts, key=True),
)

imported_cells = sa.Table(
    "imported_cells",
    metadata,
    _refers("build_id", builds, key=True),
    _refers("demonstration_id", texts, key=True),
    _text("demonstration_label", key=True),
    _refers("target_id", texts, key=True),
    _text("target_label", key=True),
    sa.Column("delta", sa.Double, nullable=False),
    sqlite_with_rowid=False,
)

embeddings = sa.Table(
    "embeddings",
    metadata,
    _refers("text_id", texts, key=True),
    _text("embedder", key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)

fits = sa.Table(
    "fits",
    metadata,
    _id(),
    _text("digest", unique=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

fit_texts = sa.Table(
    "fit_texts", metadata, _refers("fit_id", fits, key=True), _refers("text_id", texts, key=True)
)

file_hashes = sa.Table("file_hashes", metadata, _text("stamp", key=True), _text("digest"))

backups = sa.Table("backups", metadata, _text("path", key=True))

# Where the store has been kept. A copy looks there for who has withdrawn since it was made.
locations = sa.Table("locations", metadata, _text("path", key=True))

changes = sa.Table(
    "changes",
    metadata,
    _id(),
    _refers("dataset_id", datasets),
    *map(_text, ("document", "participant", "field", "changed")),
    sa.Column("old", sa.Text),
    sa.Column("new", sa.Text),
)

withdrawals = sa.Table(
    "withdrawals",
    metadata,
    _text("digest", key=True),
    _text("salt"),
    _text("person", key=True),
    _text("datasets", key=True),
)

written_files = sa.Table(
    "written_files", metadata, _text("path", key=True), _text("kind"), _text("owner", key=True)
)

screeners = sa.Table(
    "screeners",
    metadata,
    _id(),
    _refers("dataset_id", datasets),
    _text("name", unique=True),
    _text("fitted"),
    sa.Column("content", sa.LargeBinary),
    sa.Column("retired", sa.Text),
    sa.Column("automatic", sa.Boolean, nullable=False, server_default=sa.false()),
)

# Every screener that was ever fitted here, so that its file is known after it was retired.
screener_origins = sa.Table(
    "screener_origins",
    metadata,
    _text("fingerprint", key=True),
    _refers("dataset_id", datasets),
    _text("name"),
)

screener_people = sa.Table(
    "screener_people",
    metadata,
    _refers("screener_id", screeners, key=True),
    _text("participant", key=True),
    _text("text_digest", key=True),
)
