"""A recording that is put together from pieces, one sample at a time."""

import math


def merged(pieces):
    """The times and rows of pieces of (time, row) pairs, or None if two of them contradict each other."""
    rows = {}
    for piece in pieces:
        for time, row in piece:
            known = rows.setdefault(time, list(row))
            for channel, value in enumerate(row):
                if math.isnan(known[channel]):
                    known[channel] = value
                elif not math.isnan(value) and value != known[channel]:
                    return None
    return sorted(rows), [rows[time] for time in sorted(rows)]
