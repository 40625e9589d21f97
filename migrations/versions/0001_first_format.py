"""The first format: state, sequences, chunks and parts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def required(name: str, kind: type) -> sa.Column:
    return sa.Column(name, kind, nullable=False)


def upgrade() -> None:
    op.create_table(
        "state",
        sa.Column("name", sa.Text, primary_key=True),
        required("body", sa.Text),
        required("checksum", sa.Integer),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sequences",
        sa.Column("key", sa.Integer, primary_key=True),
        sa.Column("id", sa.LargeBinary, nullable=False, unique=True),
        required("id_is_int", sa.Integer),
        required("length", sa.Integer),
        sa.Column("channels", sa.Integer),
        required("dtype", sa.Text),
        sa.Column("clock", sa.Text),
        sa.Column("meta", sa.Text),
        required("checksum", sa.Integer),
        sa.Column("word", sa.Text),
        sa.Column("point", sa.LargeBinary),
        required("derived_checksum", sa.Integer),
        sa.Column("times", sa.LargeBinary),
        sa.Column("data", sa.LargeBinary),
    )
    op.create_table(
        "chunks",
        required("key", sa.Integer),
        required("start", sa.Integer),
        required("checksum", sa.Integer),
        sa.Column("times", sa.LargeBinary),
        required("data", sa.LargeBinary),
        sa.PrimaryKeyConstraint("key", "start"),
    )
    op.create_table(
        "parts",
        required("segment", sa.Integer),
        required("name", sa.Text),
        required("piece", sa.Integer),
        required("checksum", sa.Integer),
        required("data", sa.LargeBinary),
        sa.PrimaryKeyConstraint("segment", "name", "piece"),
    )
