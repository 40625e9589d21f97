"""Metadata as columns of a table."""

from collections.abc import Collection
from typing import Any


def meta_heading(field: str, taken: Collection[str]) -> str:
    """The column of a metadata field, which never takes the name of another column."""
    return f"meta.{field}" if field in taken or field.startswith("meta.") else field


def meta_columns(metas: list[dict[str, Any]], taken: Collection[str]) -> dict[str, Any]:
    """A pandas Series for each key."""
    import pandas as pd

    columns = {}
    for field in dict.fromkeys(field for meta in metas for field in meta):
        values = [meta.get(field) for meta in metas]
        mixed = len(set(map(type, values))) > 1  # inference would turn whole numbers into floats
        columns[meta_heading(field, taken)] = pd.Series(values, dtype=object if mixed else None)
    return columns
