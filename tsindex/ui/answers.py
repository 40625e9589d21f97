"""The four queries of the API, and their answers as JSON values."""

import io
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tsindex.index import Index
from tsindex.matches import Match, Matches
from tsindex.output import spreadsheet, tables
from tsindex.output.alignment import compared
from tsindex.records import Record
from tsindex.ui import limits, requests

SHAPE_POINTS = 400  # of each channel in a match's picture
SHAPE_CHANNELS = 4
ALIGNED_SYMBOLS = 2000

Progress = Callable[[float, str], None]


def _shape(values: np.ndarray) -> list[list[float]]:
    """The leading channels of (time, channels). Longer ones become the low and the high of each bucket in turn."""
    values = values[:, :SHAPE_CHANNELS]
    if len(values) > SHAPE_POINTS:
        firsts = np.linspace(0, len(values), SHAPE_POINTS // 2, endpoint=False).astype(np.intp)
        low, high = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
        is_falling = values[firsts] > values[np.append(firsts[1:], len(values)) - 1]
        in_order = np.where(is_falling, [high, low], [low, high])
        values = in_order.swapaxes(0, 1).reshape(SHAPE_POINTS, -1)
    return values.T.tolist()


def _picture(matches: Matches, index: int) -> dict[str, Any]:
    """A match and its query as they were compared, if the match's values came with the answer."""
    if index >= len(matches.excerpts):
        return {}
    if matches.query.settings.symbolic:
        return {"alignment": list(islice(matches.alignment(index + 1).steps(), ALIGNED_SYMBOLS))}
    query, match = compared(matches, index)
    return {"shape": _shape(match), "query_shape": _shape(query)}


def _listed(matches: Matches) -> list[dict[str, Any]]:
    listed = []
    for index, match in enumerate(matches.matches[: limits.MATCHES]):
        fields = spreadsheet.fields_of(match)
        ids = {name: str(fields[name]) for name in ("id", "neighbor_id") if name in fields}
        listed.append({"rank": index + 1} | fields | ids | {"meta": match.meta} | _picture(matches, index))
    return listed


def _csv(leading: list[str], rows: list[tuple[tuple[Any, ...], Match]], windows: bool) -> str:
    stream = io.StringIO()
    spreadsheet.write(stream, *spreadsheet.match_table(leading, rows, windows))
    return stream.getvalue()


def _answer(query: Record, matches: Matches, windows: bool) -> dict[str, Any]:
    rows = [((query.id, rank), match) for rank, match in enumerate(matches, 1)]
    return {
        "query": {"id": str(query.id), "length": len(query.values)},
        "matches": _listed(matches),
        "note": matches.note if matches else tables.why_empty(matches),
        "coverage": matches.coverage,
        "csv": _csv(["query", "rank"], rows, windows),
    }


def find(index: Index, query: Record, asked: requests.Find) -> dict[str, Any]:
    without = None if asked.query.id is None else (asked.query.id, asked.query.start)
    return _answer(query, index.find(query, without=without, **asked.keywords()), windows=True)


def search(index: Index, query: Record, asked: requests.Search) -> dict[str, Any]:
    own_id = None if asked.query.id is None else query.id
    found = index.search(query, **asked.model_copy(update={"k": asked.k + 1}).keywords())
    others = [hit for hit, id in zip(found.hits, found.ids, strict=True) if id != own_id]
    return _answer(query, replace(found, hits=others[: asked.k]), windows=False)


def discords(index: Index, asked: requests.Discords, progress: Progress) -> dict[str, Any]:
    found = index.discords(**asked.keywords(), channels=asked.channels, progress=progress)
    listed = _listed(found)
    for position, fields in enumerate(listed):
        fields["query_shape"] = _picture(found.neighbors, position).get("shape")
    rows = [((rank,), match) for rank, match in enumerate(found, 1)]
    return {"matches": listed, "note": found.note, "coverage": found.coverage, "csv": _csv(["rank"], rows, True)}


def motifs(index: Index, asked: requests.Motifs, progress: Progress) -> dict[str, Any]:
    found = index.motifs(**asked.keywords(), channels=asked.channels, progress=progress)
    listed = [
        {"distance": motif.distance, "radius": motif.radius, "count": len(motif.matches)}
        | {"matches": _listed(motif.matches)}
        for motif in found
    ]
    rows = [
        ((number, rank), match) for number, motif in enumerate(found, 1) for rank, match in enumerate(motif.matches, 1)
    ]
    csv = _csv(["motif", "rank"], rows, True)
    return {"motifs": listed, "note": found.note, "coverage": found.coverage, "csv": csv}
