"""Series as 16-bit levels, which bound distances from memory, and the frame in which a query meets them.

In a query's frame, values are taken from the middle of the query's range and multiplied by a power of two, so
that float32 serves at any level and any scale. Each decoded value is within a known error of the true one.
"""

import math
from typing import NamedTuple

import numpy as np

from tsindex.kernels.compiler import inner_kernel, kernel
from tsindex.kernels.envelopes import PAD, padded
from tsindex.kernels.lanes import convert, load, store
from tsindex.kernels.series import extremes, unit_scale

CELL = 8  # samples under one mean
TOP = 32000  # the largest level
FAR = 2.0**50  # in a frame; float32 squares of larger values could overflow
TINY = 1e-18  # in a frame; float32 squares of smaller ones vanish


class Levels(NamedTuple):
    """Rows in slots. A value is `offset + level × step`, give or take half a step."""

    values: np.ndarray  # int16: each slot's channels one after another, then PAD more
    means: np.ndarray  # int16: likewise the mean of each whole CELL, as in the piecewise aggregate approximation
    places: np.ndarray  # (slots, 3) int64: the length, and the starts in `values` and in `means`
    scales: np.ndarray  # (slots, channels, 2) float64: the offset, and the step, which is a power of two or 0


class Frame(NamedTuple):
    """A query in float32."""

    query: np.ndarray  # (channels, padded length)
    length: int
    centres: np.ndarray  # (channels,) float64, in the user's scale
    scale: float
    error: float  # of any of the query's values


@kernel
def encode(rows: np.ndarray, levels: Levels, first: int, lossless: np.ndarray) -> None:
    """Put finite (rows, channels, time) float64 in the slots from `first`, whose `places` are set."""
    (count, channels, length), cells = rows.shape, rows.shape[2] // CELL
    values, means = levels.values, levels.means
    for row in range(count):
        slot, misses = first + row, 0
        for channel in range(channels):
            series = rows[row, channel]
            least, greatest = extremes(series)
            offset = least if least == greatest else 0.5 * least + 0.5 * greatest
            reach = max(greatest - offset, offset - least)
            step = math.ldexp(1.0, math.frexp(max(reach / TOP, 1e-300))[1])
            levels.scales[slot, channel, 0], levels.scales[slot, channel, 1] = offset, step if reach else 0.0
            start, inverse = levels.places[slot, 1] + channel * length, 1 / step
            for place in range(length):
                level = np.rint((series[place] - offset) * inverse)
                values[np.uint64(start + place)] = np.int32(level)
                misses += offset + level * step != series[place]
            for cell in range(cells):
                added = np.int32(0)
                for place in range(CELL):
                    added += values[np.uint64(start + cell * CELL + place)]
                means[levels.places[slot, 2] + channel * cells + cell] = (added + CELL // 2) // CELL
        lossless[slot] = misses == 0


@kernel
def take_frame(query: np.ndarray, sample: np.ndarray) -> tuple:
    """The fields of a Frame for (channels, time) values. `sample` holds the `scales` of some rows.

    Any scale gives true bounds. They are tight for rows within many powers of ten of it, so it suits the nearest.
    """
    channels, length = query.shape
    centres, own, nearest = np.empty(channels), 0.0, math.inf
    for channel in range(channels):
        least, greatest = extremes(query[channel])
        centre = centres[channel] = 0.5 * least + 0.5 * greatest
        own = max(own, greatest - centre, centre - least)
    for row in range(len(sample)):
        reach = 0.0
        for channel in range(channels):
            offset, step = sample[row, channel, 0], sample[row, channel, 1]
            reach = max(reach, abs(0.5 * offset - 0.5 * centres[channel]), step * (TOP / 2))
        nearest = min(nearest, reach) if reach else nearest
    scale = unit_scale(max(own, nearest) if nearest < math.inf else own)
    values = np.zeros((channels, padded(length)), np.float32)
    for channel in range(channels):
        for place in range(length):
            values[channel, place] = (query[channel, place] - centres[channel]) * scale
    return values, length, centres, scale, 3e-7 * own * scale + TINY


@inner_kernel
def in_frame(scales: np.ndarray, slot: int, channel: int, centres: np.ndarray, scale: float) -> tuple:
    """A channel's offset and step in a frame, and the error of its values and of its means.

    The error is infinite if it reaches beyond FAR. One of its values is then at least FAR / 8 from all the query's.
    """
    offset, step = scales[np.uint64(slot), np.uint64(channel), 0], scales[np.uint64(slot), np.uint64(channel), 1]
    offset, step = (0.5 * offset - 0.5 * centres[channel]) * scale * 2, step * scale
    reach = abs(offset) + step * TOP
    if reach < FAR:
        return np.float32(offset), np.float32(step), step + 3e-7 * reach
    return np.float32(0), np.float32(0), math.inf


@inner_kernel
def decode(levels: np.ndarray, start: int, count: int, offset: float, step: float, out: np.ndarray, at: int) -> None:
    """Write `count` levels, and whatever follows them up to a multiple of PAD, to a flat place as float32."""
    for place in range(0, count, PAD):
        store(out, at + place, convert(load(levels, start + place, PAD), np.float32) * step + offset)


@kernel
def threshold_in(threshold: float, scale: float) -> float:
    """A threshold in a frame. A distance that rounds down to it in the user's scale is within this."""
    return (threshold + 1e-320) * scale
