"""The two documents that every commit rewrites: the ledger, and the manifest of derived data."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import LargeBinary, cast, select

from tsindex.settings import Settings
from tsindex.store import schema
from tsindex.store.codec import checksum
from tsindex.store.connection import Connection

_c = schema.state.c
# As bytes, so that a manifest which is no longer valid text does not hide the ledger.
_SELECT = schema.sql(select(cast(_c.name, LargeBinary), cast(_c.body, LargeBinary), _c.checksum))
_REPLACE = schema.sql(schema.state.insert().prefix_with("OR REPLACE"))


@dataclass
class Ledger:
    """What cannot be worked out from the rows."""

    settings: Settings
    generation: int = 0  # commits so far
    count: int = 0  # sequences
    next_key: int = 0
    next_id: int = 0
    next_segment: int = 0
    part: dict[str, Any] | None = None  # in a folder of shards, what this file is to the folder


class Listing(NamedTuple):
    """A segment's line in the manifest."""

    number: int
    rows: int
    dead: int  # rows that were deleted or appended to since it was built
    weight: int  # about the number of values that it covers
    parts: list[str]


@dataclass
class Manifest:
    """Where each sequence is indexed: in one segment, or in the tail that readers index for themselves."""

    segments: list[Listing] = field(default_factory=list)
    tail: list[tuple[int, int]] = field(default_factory=list)  # key and length, by key


def stamp(connection: Connection) -> list[Any]:
    """The stored documents, unparsed. They differ after every commit."""
    return connection.read(_SELECT)


def _document(connection: Connection, rows: list[Any], name: str) -> Any:
    for found, body, expected in rows:
        if found == name.encode() and body and checksum(f"{name} {body.decode(errors='replace')}") == expected:
            return json.loads(body)
    raise connection.damaged(f"its {name} fails its checksum", derived=name == "manifest")


def ledger(connection: Connection, rows: list[Any]) -> Ledger:
    fields = _document(connection, rows, "ledger")
    return Ledger(**fields | {"settings": Settings(**fields["settings"])})


def manifest(connection: Connection, rows: list[Any]) -> Manifest:
    fields = _document(connection, rows, "manifest")
    return Manifest([Listing(*line) for line in fields["segments"]], [tuple(row) for row in fields["tail"]])


def write(connection: Connection, ledger: Ledger, manifest: Manifest) -> None:
    bodies = {"ledger": json.dumps(asdict(ledger)), "manifest": json.dumps(vars(manifest))}
    connection.write(_REPLACE, [(name, body, checksum(f"{name} {body}")) for name, body in bodies.items()])
