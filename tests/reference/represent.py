"""Plain, slow definitions of the representations. Nothing here comes from the product."""

import cmath
import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy.stats import norm


def exact(series):
    return [Fraction(float(value)) for value in series]


def znormalize(series):
    values = exact(series)
    mean = sum(values) / len(values)
    variance = sum((value - mean) ** 2 for value in values) / len(values)
    if not variance:
        return np.zeros(len(values))
    return np.array([math.sqrt((value - mean) ** 2 / variance) * (-1) ** (value < mean) for value in values])


def paa(series, segments):
    stretched = [value for value in exact(series) for _ in range(segments)]
    width = len(series)
    return np.array([float(sum(stretched[at : at + width]) / width) for at in range(0, len(stretched), width)])


def breakpoints(alphabet):
    return norm.ppf(np.arange(1, alphabet) / alphabet)


def sax(series, segments, alphabet):
    cuts = breakpoints(alphabet)
    return "".join(chr(97 + sum(mean >= cuts - 1e-9)) for mean in paa(znormalize(series), segments))


def mindist(first, second, length, alphabet):
    cuts, squares = breakpoints(alphabet), 0.0
    for pair in zip(first, second, strict=True):
        low, high = sorted(ord(letter) - 97 for letter in pair)
        if high - low > 1:
            squares += (cuts[high - 1] - cuts[low]) ** 2
    return math.sqrt(length / len(first) * squares)


def spectrum(series):
    """Each frequency's coefficient, scaled so that the squared magnitudes add up to the summed squares."""
    length = len(series)
    return np.array([
        sum(float(value) * cmath.exp(-2j * math.pi * cycles * at / length) for at, value in enumerate(series))
        * math.sqrt((2 if 0 < 2 * cycles < length else 1) / length)
        for cycles in range(length // 2 + 1)
    ])  # fmt: skip


def line(piece):
    """The least-squares line's first value, its slope and its summed squared error, as fractions."""
    values = exact(piece)
    centre, mean = Fraction(len(values) - 1, 2), sum(values) / len(values)
    spread = sum((at - centre) ** 2 for at in range(len(values)))
    slope = sum((at - centre) * value for at, value in enumerate(values)) / spread if spread else 0
    first = mean - slope * centre
    return first, slope, sum((first + slope * at - value) ** 2 for at, value in enumerate(values))


def squares(piece):
    return line(piece)[2]


def bottom_up(series, segments=1, max_error=math.inf):
    """The edges left by merging the cheapest neighbours. Two lone samples cost their straighter triple."""

    def cost(start, cut, stop):
        if stop - start == 2:
            triples = [series[at : at + 3] for at in (start - 1, start) if 0 <= at <= len(series) - 3]
            return min(map(squares, triples), default=0)
        whole = squares(series[start:stop])
        added = whole - squares(series[start:cut]) - squares(series[cut:stop])
        return added if whole <= max_error**2 else math.inf

    edges = list(range(len(series) + 1))
    while len(edges) - 1 > segments:
        least, cut = min((cost(start, cut, stop), cut) for (start, cut), (_, stop) in pairwise(pairwise(edges)))
        if least == math.inf:
            break
        edges.remove(cut)
    return edges


def best_cut(series):
    return min(range(1, len(series)), key=lambda cut: squares(series[:cut]) + squares(series[cut:]))


def shape_word(series, centroids, step):
    width, word = len(centroids[0]), ""
    for start in range(0, len(series) - width + 1, step):
        window = exact(series[start : start + width])
        level = sum(window) / width
        distances = [
            sum((value - level - part) ** 2 for value, part in zip(window, exact(shape), strict=True))
            for shape in centroids
        ]
        word += chr(97 + distances.index(min(distances)))
    return word
