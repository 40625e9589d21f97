"""The forms in which an index compares a sequence: its preprocessed values, its word and its DFT point."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from tsindex.records import Values
from tsindex.represent import fourier
from tsindex.represent.sax import letters
from tsindex.represent.shapes import Shapes
from tsindex.settings import Settings

POINT_SIZE = 16  # Fourier coordinates in a DFT point, for each channel
POINT_SAMPLES = 4096  # a longer series is averaged down to this before its point is taken


def preprocess(stack: np.ndarray, length: int | None, normalize: bool) -> np.ndarray:
    """Fill, resample and normalise (rows, time, channels) values, into (rows, channels, time) float64."""
    from tsindex.kernels.series import preprocess_rows, resample_rows

    count, _, channels = stack.shape
    rows = stack.transpose(0, 2, 1).astype(np.float64, order="C").reshape(count * channels, -1)
    if length is not None and length != rows.shape[1]:
        preprocess_rows(rows, False)
        resampled = np.empty((len(rows), length))
        resample_rows(rows, resampled)
        rows = resampled
    preprocess_rows(rows, normalize)
    return rows.reshape(count, channels, -1)


def moments_of(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and the standard deviations of finite series along the last axis. Only a flat one has none."""
    series = np.ascontiguousarray(series, np.float64)
    least, greatest = series.min(axis=-1), series.max(axis=-1)
    # As in `znormalize`, a power of two keeps the squares in range, and taking off the minimum first is exact.
    scales = np.ldexp(1.0, np.minimum(np.maximum(-np.frexp(np.maximum(-least, greatest))[1], -1000), 1000))
    shifted = series * scales[..., None] - (least * scales)[..., None]
    means = shifted.sum(axis=-1) / series.shape[-1]
    shifted -= means[..., None]
    deviations = np.sqrt(np.square(shifted, out=shifted).sum(axis=-1) / series.shape[-1]) / scales
    return (least * scales + means) / scales, np.maximum(deviations, (least < greatest) * 5e-324)


def has_padding(stack: np.ndarray) -> bool:
    """Whether some of (rows, time, channels) end with a sample that is missing in every channel."""
    return stack.dtype.kind == "f" and not np.isfinite(stack[:, -1]).any(axis=1).all()


def without_padding(stack: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """(rows, time, channels) values less the samples at their ends that are missing in every channel.

    Yields an index into the rows for each length that remains, with those rows.
    """
    if not has_padding(stack):
        yield slice(None), stack
        return
    lengths = stack.shape[1] - np.isfinite(stack[:, ::-1]).any(axis=2).argmax(axis=1)
    for length in np.unique(lengths).tolist():
        rows = np.flatnonzero(lengths == length)
        yield rows, stack[rows, :length]


def for_search(stack: np.ndarray, settings: Settings, normalize: bool | None = None) -> np.ndarray:
    """`preprocess` by an index's settings. Resampling drops the padding first."""
    normalize = settings.normalize if normalize is None else normalize
    if settings.length is None or settings.resamples_padding:
        return preprocess(stack, settings.length, normalize)
    resampled = np.empty((len(stack), stack.shape[2], settings.length))
    for rows, unpadded in without_padding(stack):
        resampled[rows] = preprocess(unpadded, settings.length, normalize)
    return resampled


def as_compared(
    stack: np.ndarray, settings: Settings, channels: tuple[int, ...], drop_padding: bool
) -> Iterator[tuple[Any, np.ndarray]]:
    """Some channels of stored (rows, time, channels) values as `search` compares them. `channels` ascend.

    Yields as `without_padding` does, since `drop_padding` may leave rows of several lengths.
    """
    chosen = stack if len(channels) == stack.shape[2] else stack[:, :, channels]
    if drop_padding and settings.length is None:
        for rows, unpadded in without_padding(chosen):
            yield rows, for_search(unpadded, settings)
    else:
        yield slice(None), for_search(chosen, settings)


def shapes_of(settings: Settings) -> Shapes:
    """The learned alphabet of an index that has one."""
    return Shapes(**{name: value for name, value in settings.words.items() if name != "type"})


def words(normalized: np.ndarray, settings: Settings) -> list[str]:
    """The word of each z-normalised (channels, time) sequence: its channels' words, one after another."""
    channels = normalized.shape[1]
    rows = normalized.reshape(-1, normalized.shape[2])
    if settings.words["type"] == "sax":
        size = channels * settings.words["segments"]
        text = letters(rows, settings.words["segments"], settings.words["alphabet"]).tobytes().decode()
        return [text[start : start + size] for start in range(0, len(text), size)]
    of_channels = shapes_of(settings).words(rows)
    return ["".join(of_channels[start : start + channels]) for start in range(0, len(rows), channels)]


def words_of_values(stack: np.ndarray, settings: Settings) -> list[Any]:
    """The words of (sequences, time, channels) numbers."""
    return words(for_search(stack, settings, normalize=True), settings)


def symbol_string(symbols: Values) -> str:
    """The word of a symbolic sequence: a string itself, or its tokens with a space between them."""
    return symbols if isinstance(symbols, str) else " ".join(map(str, symbols))


def point_coordinates(preprocessed: np.ndarray) -> np.ndarray:
    """All the Fourier coordinates from which a point is taken, for (rows, channels, time) values."""
    length = preprocessed.shape[2]
    with np.errstate(over="ignore", invalid="ignore"):
        if length <= POINT_SAMPLES:
            return fourier.coordinates(preprocessed)
        from tsindex.kernels import series

        means = np.empty((*preprocessed.shape[:2], POINT_SAMPLES))
        series.paa_rows(preprocessed.reshape(-1, length), means.reshape(-1, POINT_SAMPLES))
        return fourier.coordinates(means) * (length / POINT_SAMPLES) ** 0.5


@lru_cache(16)
def point_axes(frequencies: tuple[int, ...]) -> np.ndarray:
    """Where a point's coordinates lie among `fourier.coordinates`: the level, or a cosine and a sine, for each."""
    axes = [axis for frequency in frequencies for axis in (2 * frequency - 1, 2 * frequency) if axis >= 0]
    return np.array(axes[:POINT_SIZE])


def points(coordinates: np.ndarray, settings: Settings) -> np.ndarray:
    """From `point_coordinates` to DFT points: (rows, channels × POINT_SIZE) float32."""
    from tsindex.kernels.points import take_points

    return take_points(np.ascontiguousarray(coordinates), point_axes(tuple(settings.frequencies or ())))


def words_and_points(stack: np.ndarray, settings: Settings) -> tuple[list[str], np.ndarray]:
    """Of (rows, time, channels) values."""
    from tsindex.kernels import series

    preprocessed = for_search(stack, settings)
    dft_points = points(point_coordinates(preprocessed), settings)
    if not settings.normalize:
        series.preprocess_rows(preprocessed.reshape(-1, preprocessed.shape[2]), True)
    return words(preprocessed, settings), dft_points


def energy_by_frequency(stack: np.ndarray, settings: Settings) -> np.ndarray:
    """For each frequency that a point can have, its share of each row's variance, summed over rows and channels.

    Shares keep one huge row from deciding. The level counts for as much as the variance at most.
    """
    coordinates = point_coordinates(for_search(stack, settings))
    with np.errstate(all="ignore"):
        squares = np.square(coordinates / np.abs(coordinates).max(axis=2, keepdims=True))
        shares = np.minimum(squares / squares[:, :, 1:].sum(axis=2, keepdims=True), 1)
    frequencies = (np.arange(coordinates.shape[2]) + 1) // 2
    return np.bincount(frequencies, np.nansum(shares, axis=(0, 1)), POINT_SAMPLES // 2 + 1)


def strongest_frequencies(energy: np.ndarray, settings: Settings) -> list[int]:
    """The frequencies that fill a point, strongest first. Ties go to the lower one."""
    strength = energy.round(9)  # so that the order in which shards add up makes no difference
    if settings.normalize:
        strength[0] = -1  # a normalised series has no level
    strongest = np.argsort(-strength, kind="stable")[: POINT_SIZE // 2 + 1].tolist()
    return strongest if 0 in strongest[:-1] else strongest[:-1]  # the level has one coordinate, and the others two
