"""A dataset's answers and parent, participants as given, withdrawals by dataset, and screeners."""

import json
from contextlib import suppress

import safetensors.numpy
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _text(name: str, key: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, primary_key=key)


def upgrade() -> None:
    op.add_column("datasets", sa.Column("answers", sa.Text))
    op.add_column("datasets", sa.Column("made_from", sa.Text))
    op.add_column("documents", sa.Column("given_participant", sa.Text))
    op.execute("UPDATE documents SET given_participant = participant WHERE participant != name")
    op.create_table("locations", _text("path", key=True))
    _withdrawals()
    _screeners()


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
