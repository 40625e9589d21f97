"""`kneighbors` and `distances`, which write CSV."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from tsindex.cli.console import progress, say
from tsindex.cli.indexes import opened, running_kernels
from tsindex.cli.options import Files, IndexLocation, MetricOptions, Where, argument, option
from tsindex.cli.output import write_csv
from tsindex.cli.queries import Source, gather
from tsindex.cli.snippets import Range
from tsindex.errors import StorageError, whole_number
from tsindex.validate import conditions

QueryFile = Annotated[str | None, argument("[QUERY_FILE]", "Each sequence in it is a query. Default: the stored ones.")]


@contextmanager
def _asking(location: IndexLocation, file: str | None, files: Files, where: Any) -> Iterator[tuple[Any, Any, list]]:
    """The index, the queries or None, and the ids that pass the filter."""
    with opened(location) as index, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        queries = None if file is None else gather(index, Source(file), Range(), files)[0]
        ids = index.ids(where)
        with running_kernels(index), progress("Searching"):
            yield index, queries, ids
        if index.ids(where) != ids:
            raise StorageError(f"{location.db} was changed meanwhile; run the command again")
    for warning in caught:
        say(f"Note: {warning.message}")


def kneighbors(
    location: IndexLocation,
    file: QueryFile = None,
    *,
    metric: MetricOptions,
    files: Files,
    k: Annotated[int, option("The number of neighbours. Default: 10.", "N", "-k")] = 10,
    where: Where = None,
) -> None:
    """Write each sequence's nearest neighbours as CSV.

    \b
    Example:
      tsindex kneighbors beats.db -k 15 > graph.csv
    """
    asked = {"k": whole_number("-k", k, 1), "metric": metric.chosen(), "where": conditions.parse(where)}
    with _asking(location, file, files, asked["where"]) as (index, queries, ids):
        found, neighbors = index.kneighbors(queries, **asked)
    names = ids if queries is None else [query.id for query in queries]
    edges = (
        (name, rank, id, distance)
        for name, own_ids, own_distances in zip(names, neighbors, found, strict=True)
        for rank, (id, distance) in enumerate(zip(own_ids.tolist(), own_distances.tolist(), strict=True), 1)
    )
    write_csv(["query", "rank", "id", "distance"], edges)


def distances(
    location: IndexLocation, file: QueryFile = None, *, metric: MetricOptions, files: Files, where: Where = None
) -> None:
    """Write the matrix of all distances as CSV.

    \b
    Example:
      tsindex distances beats.db --metric dtw --where label=V > matrix.csv
    """
    asked = {"metric": metric.chosen(), "where": conditions.parse(where)}
    with _asking(location, file, files, asked["where"]) as (index, queries, ids):
        matrix = index.distances(queries, **asked)
    names = ids if queries is None else [query.id for query in queries]
    write_csv(["query", *ids], ([name, *row.tolist()] for name, row in zip(names, matrix, strict=True)))
