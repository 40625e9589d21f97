"""The tables of an index. docs/format.md describes them, and migrations/ builds the same."""

from functools import cache
from typing import Any

from sqlalchemy import Column, Integer, LargeBinary, MetaData, PrimaryKeyConstraint, Table, Text
from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateTable
from sqlalchemy.sql import ClauseElement

REVISION = "0002"
READABLE_REVISIONS = ("0001",)  # older formats that a read-only handle reads as they are
APPLICATION_ID = int.from_bytes(b"tsix", "big")
PAGE_SIZE = 16384

metadata = MetaData()

state = Table(
    "state",
    metadata,
    Column("name", Text, primary_key=True),
    Column("body", Text, nullable=False),
    Column("checksum", Integer, nullable=False),
    sqlite_with_rowid=False,
)

sequences = Table(
    "sequences",
    metadata,
    Column("key", Integer, primary_key=True),
    # A BLOB column converts nothing, so it holds whole numbers and text side by side.
    Column("id", LargeBinary, nullable=False, unique=True),
    Column("id_is_int", Integer, nullable=False),
    Column("length", Integer, nullable=False),
    Column("channels", Integer),
    Column("dtype", Text, nullable=False),
    Column("clock", Text),
    Column("meta", Text),
    Column("checksum", Integer, nullable=False),
    Column("word", Text),
    Column("point", LargeBinary),
    Column("derived_checksum", Integer, nullable=False),
    Column("times", LargeBinary),
    Column("data", LargeBinary),
)

chunks = Table(
    "chunks",
    metadata,
    Column("key", Integer, nullable=False),
    Column("start", Integer, nullable=False),
    Column("checksum", Integer, nullable=False),
    Column("times", LargeBinary),
    Column("data", LargeBinary, nullable=False),
    PrimaryKeyConstraint("key", "start"),
)

parts = Table(
    "parts",
    metadata,
    Column("segment", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("piece", Integer, nullable=False),
    Column("checksum", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
    PrimaryKeyConstraint("segment", "name", "piece"),
)


def _documents(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("name", LargeBinary, primary_key=True),
        Column("body", Text, nullable=False),
        Column("checksum", Integer, nullable=False),
        sqlite_with_rowid=False,
    )


files, trims = _documents("files"), _documents("trims")
TABLES_SINCE_0002 = ("files", "trims")

version = Table("alembic_version", metadata, Column("version_num", Text, primary_key=True))

_DIALECT: Any = sqlite.dialect()


def definitions() -> list[CreateTable]:
    return [CreateTable(table) for table in metadata.tables.values()]


@cache
def column_types() -> dict[str, list[tuple[str, str]]]:
    """For each table, the names and types of its columns."""
    return {name: [(each.name, str(each.type)) for each in table.columns] for name, table in metadata.tables.items()}


def compile(statement: ClauseElement) -> str:
    """The SQL of a statement, with a `?` for each use of a parameter, for a hot path or for many rows."""
    return str(statement.compile(dialect=_DIALECT))
