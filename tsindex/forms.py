"""The forms in which an index compares a sequence: its conditioned values, its word and its DFT point."""

import numpy as np

from tsindex.kernels import series
from tsindex.records import Values
from tsindex.represent.fourier import coordinates
from tsindex.settings import Settings

POINT_SIZE = 16  # Fourier coordinates in a stored point, for each channel
POINT_SAMPLES = 4096  # a longer series is averaged down to this before its point is taken


def condition(stack: np.ndarray, length: int | None, normalize: bool) -> np.ndarray:
    """Fill, resample and normalise (rows, time, channels) values, into (rows, channels, time) float64."""
    count, _, channels = stack.shape
    rows = stack.transpose(0, 2, 1).astype(np.float64, order="C").reshape(count * channels, -1)
    if length is not None and length != rows.shape[1]:
        series.condition_rows(rows, False)
        given, rows = rows, np.empty((len(rows), length))
        series.resample_rows(given, rows)
    series.condition_rows(rows, normalize)
    return rows.reshape(count, channels, -1)


def compared(stack: np.ndarray, settings: Settings, channels: tuple[int, ...]) -> np.ndarray:
    """Some channels of stored (rows, time, channels) values as `search` compares them. `channels` ascend."""
    chosen = stack if len(channels) == stack.shape[2] else stack[:, :, channels]
    return condition(chosen, settings.length, settings.normalize)


def words(normalized: np.ndarray, settings: Settings) -> list[str]:
    """The word of each z-normalised (channels, time) sequence: its channels' words, one after another."""
    channels = normalized.shape[1]
    spelled = settings.alphabet.words(normalized.reshape(-1, normalized.shape[2]))
    if channels == 1:
        return spelled
    return ["".join(spelled[start : start + channels]) for start in range(0, len(spelled), channels)]


def points(conditioned: np.ndarray) -> np.ndarray:
    """The lowest Fourier coordinates of each channel, as (rows, channels × POINT_SIZE) float32."""
    rows = conditioned.reshape(-1, conditioned.shape[2])
    length = rows.shape[1]
    if length > POINT_SAMPLES:
        whole, rows = rows, np.empty((len(rows), POINT_SAMPLES))
        series.paa_rows(whole, rows)
    result = np.zeros((len(rows), POINT_SIZE), "<f4")
    with np.errstate(over="ignore", invalid="ignore"):
        result[:, :length] = coordinates(rows)[:, :POINT_SIZE] * (length / rows.shape[1]) ** 0.5
    return result.reshape(len(conditioned), -1)


def describe(stack: np.ndarray, settings: Settings) -> tuple[list[str], np.ndarray]:
    """The words and the points of (rows, time, channels) values."""
    conditioned = condition(stack, settings.length, settings.normalize)
    found = points(conditioned)
    if not settings.normalize:
        series.condition_rows(conditioned.reshape(-1, conditioned.shape[2]), True)
    return words(conditioned, settings), found


def symbol_string(symbols: Values) -> str:
    """The word of a symbolic sequence: a string itself, or its tokens with a space between them."""
    return symbols if isinstance(symbols, str) else " ".join(map(str, symbols))
