"""Whether a write-ahead log or a rollback journal belongs to the file beside it.

SQLite pairs them by name alone, and would apply what a crash left to a backup that was copied over the file. So
each commit puts a *link* into the header's `user_version`: 16 bits of a hash of the header that the commit builds
on, and a random 16-bit *tag*. A log holds the new header, and a journal the old one (sqlite.org/fileformat2.html).
Under a journal the tag is taken from that journal's random nonce, so it tells this commit from others on that header.
"""

import os
import struct
from typing import BinaryIO, NamedTuple

from xxhash import xxh3_64_intdigest

MAGIC = b"SQLite format 3\0"
HEADER_BYTES = 100
JOURNAL_MODE_OFFSET = 18
WAL_MODE = b"\2\2"
UNTAGGED = 0  # of a commit whose header is fixed before its journal exists
SIDE_FILES = ("-wal", "-shm", "-journal")

_HEADER = struct.Struct(">16xH2s8xI8sI16xI4xI28x")
_WAL_HEADER = struct.Struct(">8xI4x8s8x")  # page size, salt
_WAL_FRAME = struct.Struct(">II8s8x")  # page number, pages after a commit or else 0, salt
_JOURNAL_HEADER = struct.Struct(">8s4xIII")  # magic, nonce, pages before the write, offset of the first record
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")


class Header(NamedTuple):
    """The fields of an SQLite header that tell one state of a file from another."""

    page_size: int
    journal_mode: bytes
    pages: int
    free_list: bytes
    schema_version: int
    link: int  # 0 in a file of format 0001
    application_id: int

    @classmethod
    def parse(cls, data: bytes) -> "Header":
        return cls(*_HEADER.unpack(data[:HEADER_BYTES].ljust(HEADER_BYTES, b"\0")))

    def digest(self) -> int:
        """16 bits that a change of journal mode leaves as they are."""
        return xxh3_64_intdigest(repr(self._replace(journal_mode=b"")).encode()) % 0xFFFF + 1

    def same_state(self, other: "Header") -> bool:
        return (self.link, self.digest()) == (other.link, other.digest())

    def builds_on(self, other: "Header") -> bool:
        return self.link >> 16 == other.digest()


def _tag(number: int) -> int:
    return number % 0xFFFF + 1


def _journal_header(journal: BinaryIO) -> tuple[bytes, int, int, int]:
    return _JOURNAL_HEADER.unpack(journal.read(_JOURNAL_HEADER.size).ljust(_JOURNAL_HEADER.size, b"\0"))


def journal_tag(path: str) -> int:
    """The tag for the commit whose rollback journal is at `path`."""
    try:
        with open(path, "rb") as journal:
            return _tag(_journal_header(journal)[1])
    except FileNotFoundError:  # SQLite needs none on a file system with atomic writes
        return UNTAGGED


def link_statement(base: Header, tag: int | None = None) -> str:
    """The PRAGMA that marks a commit as building on the file with this header. The tag is random by default."""
    tag = _tag(int.from_bytes(os.urandom(4))) if tag is None else tag
    link = base.digest().to_bytes(2) + tag.to_bytes(2)
    return f"PRAGMA user_version={int.from_bytes(link, signed=True)}"


def wal_belongs(path: str, header: Header) -> bool | None:
    """Whether the log at `path` continues the file with this header. None if it holds no commit."""
    committed = False
    linked = False
    with open(path, "rb", buffering=0) as log:
        log_header = log.read(_WAL_HEADER.size)
        page_size, salt = _WAL_HEADER.unpack(log_header.ljust(_WAL_HEADER.size, b"\0"))
        wanted = _WAL_FRAME.size + HEADER_BYTES
        while len(frame := log.read(wanted)) == wanted:
            page, pages_after, frame_salt = _WAL_FRAME.unpack_from(frame)
            if frame_salt != salt:
                break
            if page == 1:
                logged = Header.parse(frame[_WAL_FRAME.size :])
                if logged.builds_on(header) or logged.same_state(header):
                    return True
                linked |= bool(logged.link)
            committed |= bool(pages_after)
            log.seek(page_size - HEADER_BYTES, os.SEEK_CUR)
        log.seek(0)
        was_emptied = log.read(_WAL_HEADER.size) != log_header  # by a checkpoint, perhaps before the link was reached
    if not committed or was_emptied:
        return None
    return not linked and not header.link  # format 0001 has no links to compare


def journal_belongs(path: str, header: Header) -> bool:
    """Whether the rollback journal at `path` undoes a write to the file with this header, or undoes nothing."""
    with open(path, "rb") as journal:
        magic, nonce, pages_before, first = _journal_header(journal)
        if magic != _JOURNAL_MAGIC:
            return True
        is_own_commit = header.link & 0xFFFF in (_tag(nonce), UNTAGGED)
        if not pages_before:  # of a `create`
            return is_own_commit
        journal.seek(first)
        if journal.read(4) != (1).to_bytes(4):  # a commit with a link changes page 1 first
            return not header.link
        original = Header.parse(journal.read(HEADER_BYTES))
    if not (header.link or original.link):  # format 0001 has no links to compare
        return True
    return header.same_state(original) or (is_own_commit and header.builds_on(original))
