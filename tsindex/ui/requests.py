"""The bodies of the API's queries. The index checks the values; these check the types and the page's own limits."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from tsindex.filters import ID
from tsindex.ui import limits
from tsindex.validate import conditions


def filter_of(where: list[str], on_id: dict[str, Any] | None) -> dict[str, Any] | None:
    """The filter under which the typed conditions hold, and an operator on the id."""
    parts = [part for part in (conditions.parse(where), on_id and {ID: on_id}) if part]
    return {"$and": parts} if parts else None


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Source(_Body):
    """Where a query comes from: one of `id`, `upload` and `values`."""

    id: str | None = None
    start: int = 0
    stop: int | None = None
    upload: str | None = None
    item: int = Field(0, ge=0)  # which of the upload's sequences
    values: str | list[Any] | None = None


class Options(_Body):
    k: int = Field(10, ge=1, le=limits.MATCHES)
    where: list[str] = []
    only: str | None = None  # the id of the one sequence to look in
    channels: list[str] | None = Field(None, min_length=1)

    def keywords(self) -> dict[str, Any]:
        """The arguments of the index's method, less `channels`."""
        given = self.model_dump(exclude={"query", "where", "only", "channels", "job"}, exclude_none=True)
        return given | {"where": filter_of(self.where, None if self.only is None else {"$eq": self.only})}


class _WindowOptions(Options):
    since: str | None = None
    until: str | None = None
    max_missing: float | None = None
    max_gap: str | None = None
    min_std: float | None = None
    normalize: bool | None = None


class Search(Options):
    query: Source
    metric: str | None = None


class Find(_WindowOptions):
    query: Source
    metric: str | None = None
    by: str | None = None
    stretch: tuple[float, float] | None = None
    amplitude: tuple[float, float] | None = None


class Discords(_WindowOptions):
    length: str
    job: str = Field("", max_length=64)  # a name of the caller's choice, under which the progress is reported


class Motifs(Discords):
    k: int = Field(3, ge=1, le=limits.MOTIFS)
