"""The first store format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _text(name: str, unique: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, unique=unique)


def _refers(name: str, table: str, key: bool = False) -> sa.Column[int]:
    target = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.Integer, target, nullable=False, primary_key=key)


def upgrade() -> None:
    _transcripts()
    _replies()
    _builds()
    _caches()
    op.create_table("backups", sa.Column("path", sa.Text, primary_key=True))


def _transcripts() -> None:
    op.create_table("datasets", _id(), _text("name", True), _text("task"))
    op.create_table("texts", _id(), _text("digest", True), _text("body"), sqlite_autoincrement=True)
    op.create_table(
        "documents",
        _refers("dataset_id", "datasets", key=True),
        sa.Column("name", sa.Text, primary_key=True),
        _refers("text_id", "texts"),
        sa.Column("label", sa.Text),
        _text("participant"),
        _text("details"),
        _text("source"),
    )
    op.create_index("ix_documents_text_id", "documents", ["text_id"])


def _replies() -> None:
    op.create_table("recipes", _id(), _text("digest", True), _text("description"))
    op.create_table("environments", _id(), _text("description", True))
    op.create_table("contexts", _id(), _text("digest", True), sqlite_autoincrement=True)
    op.create_table(
        "demonstrations",
        _refers("context_id", "contexts", key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        _refers("text_id", "texts"),
        _text("label"),
    )
    op.create_table(
        "replies",
        _refers("context_id", "contexts", key=True),
        _refers("recipe_id", "recipes", key=True),
        sa.Column("run", sa.Integer, primary_key=True),
        _refers("target_id", "texts", key=True),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("label_mass", sa.Double),
        sa.Column("text", sa.Text),
        sa.Column("repaired", sa.Boolean, nullable=False),
        _refers("environment_id", "environments"),
        sqlite_with_rowid=False,
    )


def _builds() -> None:
    op.create_table(
        "builds",
        _id(),
        _refers("dataset_id", "datasets"),
        _text("settings"),
        _text("recipe"),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("imported_from", sa.Text),
        _text("started"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "representatives",
        _refers("build_id", "builds", key=True),
        _refers("text_id", "texts", True),
    )
    op.create_table(
        "imported_cells",
        _refers("build_id", "builds", key=True),
        _refers("demonstration_id", "texts", key=True),
        sa.Column("demonstration_label", sa.Text, primary_key=True),
        _refers("target_id", "texts", key=True),
        sa.Column("target_label", sa.Text, primary_key=True),
        sa.Column("delta", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )


def _caches() -> None:
    op.create_table(
        "embeddings",
        _refers("text_id", "texts", key=True),
        sa.Column("embedder", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "fits", _id(), _text("digest", True), sa.Column("content", sa.LargeBinary, nullable=False)
    )
    op.create_table("fit_texts", _refers("fit_id", "fits", True), _refers("text_id", "texts", True))
    op.create_table("file_hashes", sa.Column("stamp", sa.Text, primary_key=True), _text("digest"))
