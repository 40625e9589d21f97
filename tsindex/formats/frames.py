"""pandas and polars DataFrames."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from tsindex.formats.dates import with_zone
from tsindex.formats.objects import object_records
from tsindex.formats.sequences import table_records
from tsindex.formats.sources import Source
from tsindex.formats.table import Table
from tsindex.records import Record


def read(source: Source) -> Iterator[Record]:
    frame = source.frame
    if type(frame).__name__ == "LazyFrame":
        frame = frame.collect()
    elif type(frame).__name__ == "Series":
        frame = frame.to_frame()
    polars = type(frame).__module__.startswith("polars")
    named = [(each.name, _from_polars(each)) for each in frame] if polars else list(_from_pandas(frame))
    names = [name for name, _ in named]
    if any(len(column) and column.dtype == object and np.ndim(column[0]) for _, column in named):
        rows = (dict(zip(names, row, strict=True)) for row in zip(*(column for _, column in named), strict=True))
        return object_records(source, ((f"row {at}", row) for at, row in enumerate(rows)))
    columns = [table_column(column) for _, column in named]
    return table_records(source, Table(names, columns, source.options, typed_by_hand=False))


def table_column(column: Any) -> Any:
    """An array of any dtype as a Table holds it: numbers, times or a list of text."""
    kind = column.dtype.kind
    if kind in "iuf" or (kind == "M" and not isinstance(column, np.ndarray)):
        return column
    if kind == "M":
        return column if np.datetime_data(column.dtype)[0] in ("s", "ms", "us", "ns") else column.astype("M8[us]")
    if kind == "m":
        return column / np.timedelta64(1, "s")
    return column_of(column.astype(str).tolist() if kind == "S" else column.tolist())


def column_of(items: list[Any]) -> Any:
    """Python objects, with None or NaN for the missing, as a Table holds them."""
    types = set(map(type, items))
    if types == {str}:
        return items
    if types == {int} and max(map(abs, items)) < 2**63:
        return np.array(items, np.int64)
    if bool not in types and all(issubclass(each, Real | None) for each in types) and types != {type(None)}:
        try:
            return np.array(items, np.float64)
        except OverflowError:
            pass
    return ["" if item is None or (isinstance(item, float) and item != item) else str(item) for item in items]


def _from_pandas(frame: Any) -> Iterator[tuple[str, Any]]:
    import pandas as pd

    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if name is not None and name in frame.columns:
            continue
        if name is None and index.dtype.kind == "m":
            name = "time"
        if name is not None or index.dtype.kind not in "iu" or frame.index.nlevels > 1:
            yield "" if name is None else str(name), _pandas_column(pd.Series(index))
    for name, series in frame.items():
        yield "/".join(map(str, name)) if isinstance(name, tuple) else str(name), _pandas_column(series)


def _pandas_column(series: Any) -> Any:
    import pandas as pd

    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype.kind == "M":
        times = pd.DatetimeIndex(series)
        return times if times.tz else times.to_numpy()
    if series.dtype.kind in "iuf" and series.hasnans and not isinstance(series.dtype, np.dtype):
        return series.to_numpy(np.float64, na_value=np.nan)
    return series.to_numpy() if series.dtype.kind in "iufm" else series.to_numpy(object, na_value=None)


def _from_polars(series: Any) -> Any:
    if zone := getattr(series.dtype, "time_zone", None):
        return with_zone(series.to_numpy(), zone)
    if series.dtype.is_nested():
        return np.fromiter(series.to_list(), object, len(series))
    return series.to_numpy()
