"""Finding the files to read, naming them and opening them."""

import glob
import gzip
import io
import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO, Any

from tsindex.errors import InputError
from tsindex.formats.description import Description
from tsindex.formats.options import Options, listed
from tsindex.formats.path_dates import PathDate
from tsindex.records import Record
from tsindex.validate import frames

SMALL_BYTES = 4 << 20  # a file up to this size, once unpacked, is read in one piece
Entry = tuple[Any, ...]  # the arguments of Source.record


class NotData(InputError):
    """A file that a folder may well hold beside its data, such as a page of notes."""


class NoSamples(InputError):
    """A file without a sample, as a logger leaves at the start of a day or during an outage."""


@dataclass
class Group:
    """Files whose paths differ only in a date. An index remembers it, so that later files get the same ids."""

    path: str  # the real one, without dates and extension
    stem: str  # with which the ids of its recordings start
    pattern: str  # the name of its files, with * for a date
    is_joined: bool | None = None  # None until files have been read
    key_names: list[str] = field(default_factory=list)  # of the columns that name a row's sequence
    columns: list[str] = field(default_factory=list)  # as first spelled
    channels: list[str] = field(default_factory=list)
    # The key and the column that ids leave out, because the first reading met no other.
    lone_key: str = ""
    lone_column: str = ""
    readings: int = 0  # the earlier ones


@dataclass
class Source:
    """One file or DataFrame, and what its reader has to say about it."""

    path: str  # "" for a DataFrame
    name: str  # the path below the folder that was given
    options: Options
    walked: bool = False  # found in a folder or by a glob, and not named by the user
    frame: Any = None
    is_alone: bool = True  # the one file that the user has named, so that every option is meant for it
    folder: str | None = None  # the real path of the folder that was given
    real_path: str = ""  # absolute, with the links to folders resolved
    group: Group | None = None
    date: PathDate | None = None
    signature: str = ""  # only for an index that keeps a record of it
    on_conflict: str = ""  # of the `add` that reads it
    ends_mid_line: bool = False
    stem: str = field(init=False)  # with which its ids start
    suffix: str = field(init=False)
    how: Description | str = ""  # a table has a Description
    left_out: list[str] = field(default_factory=list)  # columns and sequences that gave no Record
    _content: bytes | None = None

    def __post_init__(self) -> None:
        self.stem, suffix = os.path.splitext(self.name[:-3] if self.gzipped else self.name)
        self.suffix = suffix.lower()

    def rename(self, name: str, folder: str | None) -> None:
        self.name, self.folder = name, folder
        self.__post_init__()

    def names(self, id: object) -> bool:
        """Whether an id starts with the stem."""
        return f"{id}/".startswith(f"{self.stem}/")

    @property
    def may_grow(self) -> bool:
        """Whether a logger may still be writing it."""
        return self.on_conflict == "append"

    @property
    def extension(self) -> str:
        return self.name[len(self.name) - len(self.suffix) - 3 * self.gzipped :]

    @property
    def gzipped(self) -> bool:
        return self.name[-3:].lower() == ".gz"

    def content(self) -> bytes | None:
        """The whole of a small file, or of a pipe, which cannot be read twice. None for a large file."""
        if self._content is None:
            status = os.stat(self.path)
            regular = stat.S_ISREG(status.st_mode)
            if regular and status.st_size > SMALL_BYTES:
                return None
            with self._open() as stream:
                content = stream.read(SMALL_BYTES + 1 if regular and self.gzipped else -1)
            if regular and len(content) > SMALL_BYTES:
                return None
            self._content = content
        return self._content

    def note_last_line(self) -> None:
        """Set `ends_mid_line`, by the content that is being read if that is held."""
        if (content := self.content()) is None:
            with open(self.path, "rb") as stream:
                stream.seek(-1, os.SEEK_END)
                content = stream.read(1)
        self.ends_mid_line = not content.endswith((b"\n", b"\r", b"\n\0"))

    def drop_last_line(self) -> None:
        with self.binary() as stream:
            content = stream.read()
        self._content = content[: content.rfind(b"\n") + 1]
        self.left_out.append(f"the unfinished last line of {self.name}")

    def release(self) -> None:
        self._content = None

    def _open(self) -> Any:
        return gzip.open(self.path) if self.gzipped else open(self.path, "rb")

    def binary(self) -> IO[bytes]:
        content = self.content()
        return self._open() if content is None else io.BytesIO(content)

    def text(self) -> IO[str]:
        encoding = self.options.encoding
        return io.TextIOWrapper(self.binary(), "utf-8-sig" if encoding == "utf-8" else encoding)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that hold anything, stripped, each with its number."""
        with self.text() as stream:
            for number, line in islice(enumerate(stream, 1), self.options.skip_rows, None):
                if (line := line.strip()) and not line.startswith("```"):
                    yield number, line

    def leave_out_rows(self, count: int) -> None:
        if count:
            self.left_out.append(f"{count:,} bad row{'s' * (count > 1)} of {self.name or 'the DataFrame'}")

    def record(self, key: object, values: Any, times: Any = None, meta: Any = None, channels: Any = None) -> Record:
        """A Record of this source. `key` tells it from the others, and is None if there are no others."""
        if not self.path:
            return Record(key if isinstance(key, int | None) else str(key), values, times, meta, channels)
        meta = {**meta, "source": self.name} if meta else {"source": self.name}
        return Record(self.stem if key is None else f"{self.stem}/{key}", values, times, meta, channels)

    def records(self, entries: Iterable[Entry]) -> Iterator[Record]:
        """Records from tuples of the arguments of `record`. A lone one goes without its key."""
        entries = iter(entries)
        first = list(islice(entries, 2))
        if len(first) == 1:
            yield self.record(None, *first[0][1:])
        else:
            for entry in chain(first, entries):
                yield self.record(*entry)


def discover(given: Any, options: Options) -> list[Source]:
    """List the files and DataFrames that the first argument of `read` stands for."""
    single = isinstance(given, str | bytes | os.PathLike) or frames.is_frame(given)
    sources: list[Source] = []
    files: dict[str, Source] = {}
    for item in [given] if single or not isinstance(given, Iterable) else given:
        if frames.is_frame(item):
            sources.append(Source("", "", options, frame=item))
        elif isinstance(item, str | bytes | os.PathLike):
            for source in _expand(os.fsdecode(item), options):
                if files.setdefault(os.path.abspath(source.path), source) is source:
                    sources.append(source)
        else:
            raise InputError(f"read takes paths and DataFrames, not {type(item).__name__}")
    return sources


def _expand(path: str, options: Options) -> Iterator[Source]:
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        folder = os.path.realpath(path)
        for file, name in _walk(path, "", set()):
            yield Source(file, name, options, walked=True, folder=folder)
    elif os.path.exists(path):
        yield Source(path, printable(os.path.basename(path)), options)
    elif matches := sorted(glob.glob(path, recursive=True)):
        root = path
        while glob.escape(root) != root:
            root = os.path.dirname(root)
        for match in matches:
            files = [file for file, _ in _walk(match, "", set())] if os.path.isdir(match) else [match]
            for file in files:
                yield Source(file, below(file, root or "."), options, walked=True)
    else:
        cause = "no file matches this pattern" if "*" in path or "?" in path else "no such file or folder"
        raise InputError(f"{path or listed([path])}: {cause}")


def _walk(folder: str, prefix: str, above: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the path and the name of each file. `above` holds the enclosing folders, to end link loops."""
    real = os.path.realpath(folder)
    if real in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    for entry in entries:
        name = prefix + printable(entry.name)
        if not entry.is_dir():
            if entry.is_file() or entry.is_symlink():
                yield entry.path, name
        elif not entry.name.startswith((".", "__MACOSX")):
            yield from _walk(entry.path, name + "/", above | {real})


def below(path: str, folder: str) -> str:
    return printable(os.path.relpath(path, folder).replace(os.sep, "/"))


def printable(name: str) -> str:
    """A file name as text that can be stored, whatever the locale made of its bytes."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def distinct_names(names: Iterable[str]) -> list[str]:
    """Names in which a repeat has a number after it, and an empty one is its position."""
    seen: Counter[str] = Counter()
    result = []
    for position, given in enumerate(names):
        name = given.strip() or str(position)
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
