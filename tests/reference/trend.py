"""Holes in a recording, and filters on ids, by their definitions."""

import re
from fnmatch import fnmatchcase
from itertools import pairwise
from statistics import median_low


def absent_before(ticks):
    """For each sample of a regular recording, oldest first, the rows that are absent before it."""
    steps = [later - earlier for earlier, later in pairwise(ticks)]
    absent = [0]
    for index, step in enumerate(steps):
        rate = median_low(steps[max(0, index - 7) : index + 8])
        absent.append(round(step / rate) - 1 if rate > 0 and step > 1.5 * rate else 0)
    return absent


def id_passes(id, operator, operand):
    text = str(id)
    if operator in ("$glob", "$nglob"):
        return fnmatchcase(text, operand) == (operator == "$glob")
    if operator in ("$eq", "$ne"):
        return (text == str(operand)) == (operator == "$eq")
    if not isinstance(operand, str) and not re.fullmatch(r"0|-?[1-9][0-9]*", text):
        return False
    own = text if isinstance(operand, str) else int(text)
    return {"$gt": own > operand, "$gte": own >= operand, "$lt": own < operand, "$lte": own <= operand}[operator]
