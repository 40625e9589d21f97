"""The ledger names the frequencies of the DFT points, and the lineage of its commits.

The points of format 0001 lie on the lowest frequencies. They stay as they are until `compact` or `reindex`.
Its `length` resampled missing values at the end of a sequence too. The ledger says so until the derived data is
rebuilt, which tsindex does next.

The tables `files` and `trims` are new.
"""

import json
import os

import sqlalchemy as sa
from alembic import op
from xxhash import xxh3_64_intdigest

revision = "0002"
down_revision = "0001"

state = sa.table("state", sa.column("name"), sa.column("body"), sa.column("checksum"))


def checksum(body: str) -> int:
    return xxh3_64_intdigest(f"ledger {body}".encode()) >> 1


def upgrade() -> None:
    for name in ("files", "trims"):
        op.create_table(
            name,
            sa.Column("name", sa.LargeBinary, primary_key=True),
            sa.Column("body", sa.Text, nullable=False),
            sa.Column("checksum", sa.Integer, nullable=False),
            sqlite_with_rowid=False,
        )
    is_ledger = state.c.name == "ledger"
    for body, expected in op.get_bind().execute(sa.select(state.c.body, state.c.checksum).where(is_ledger)).all():
        if checksum(body) != expected:  # damage must stay visible
            continue
        ledger = json.loads(body)
        settings = ledger["settings"]
        is_numeric = settings["kind"] == "numeric"
        settings["frequencies"] = list(range(9)) if is_numeric else None
        settings["resamples_padding"] = is_numeric and settings["length"] is not None
        ledger["lineage"] = [[ledger["generation"], os.urandom(8).hex()]]
        if ledger["part"]:
            ledger["part"].pop("history", None)  # a shard's own list of commits, which the lineage replaces
        body = json.dumps(ledger)
        op.execute(state.update().where(is_ledger).values(body=body, checksum=checksum(body)))
