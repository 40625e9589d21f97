"""Which rows have times."""

import numpy as np
from sqlalchemy import select

from tsindex.store import schema
from tsindex.store.connection import Connection


def keys_with_times(connection: Connection, keys: np.ndarray) -> np.ndarray:
    """Those of some ascending keys whose rows have a clock. A row is checked against its checksum when it is read."""
    columns = schema.sequences.c
    found = connection.execute(
        select(columns.key).where(columns.key.between(int(keys[0]), int(keys[-1])), columns.clock.is_not(None))
    )
    return keys[np.isin(keys, np.array([key for (key,) in found], np.int64))]
