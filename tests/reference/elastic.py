"""DTW, LCSS and Lp between two (time, channels) float64 arrays, straight from their definitions."""

import math


def in_band(i, j, n, m, band):
    """Whether place i of a query of length n may pair with place j of a row of length m."""
    band = math.ceil(n / 10) if band is None else band
    return -(band + max(0, n - m)) <= j - i <= band + max(0, m - n)


def dtw(a, b, band=None):
    a, b = a.tolist(), b.tolist()
    best = {(-1, -1): 0.0}  # roots, so that no scale overflows
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            if in_band(i, j, len(a), len(b), band):
                before = min(best.get(cell, math.inf) for cell in ((i - 1, j - 1), (i - 1, j), (i, j - 1)))
                best[i, j] = math.hypot(before, math.dist(x, y))
    return best[len(a) - 1, len(b) - 1]


def common_length(a, b, epsilon=0.25, band=None):
    a, b = a.tolist(), b.tolist()
    longest = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            match = in_band(i, j, len(a), len(b), band) and math.dist(x, y) <= epsilon
            longest[i + 1][j + 1] = max(longest[i][j] + match, longest[i][j + 1], longest[i + 1][j])
    return longest[-1][-1]


def lcss(a, b, epsilon=0.25, band=None):
    shorter = min(len(a), len(b))
    return (shorter - common_length(a, b, epsilon, band)) / shorter


def lp(a, b, p):
    gaps = [abs(x - y) for x, y in zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)]
    most = max(gaps)
    if p == 1:
        return sum(gaps)
    if p == math.inf or most in (0, math.inf):
        return most
    return most * math.fsum((gap / most) ** p for gap in gaps) ** (1 / p)
