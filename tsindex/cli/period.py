"""`--since` and `--until`."""

import datetime
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from tsindex.cli.options import WINDOWS, option
from tsindex.cli.snippets import typed_date
from tsindex.errors import InputError
from tsindex.validate import periods


def typed_time(text: str | None, name: str, date_order: str | None = None) -> Any:
    """A number, a date in any spelling, or a duration, which on a clock of dates means so long ago."""
    if text is None:
        return None
    with suppress(ValueError):
        float(text)
        return text  # 2024 is a year or an offset, as the sequence has it
    from tsindex.formats.cells import BadCell

    try:
        return typed_date(text, date_order)
    except BadCell as error:
        with suppress(InputError):
            if ":" not in text:
                return periods.Ago(periods.duration(text, name), datetime.datetime.now().astimezone())
        if any("date_order" in hint for hint in error.message.hints):
            raise InputError(
                f"{name} {text!r:.60} can be read in more than one order; write it as 2024-03-01"
            ) from None
        raise InputError(
            f"{name} is a date such as 2024-03-01, an offset, or a duration of up to weeks such as 90d, "
            f"not {text!r:.60}"
        ) from None


@dataclass
class Period:
    since: Annotated[
        str | None, option("Only windows from this date or offset on. 7d means 7 days ago.", "TIME", group=WINDOWS)
    ] = None
    until: Annotated[str | None, option("Only windows that end by this date or offset.", "TIME", group=WINDOWS)] = None

    def keywords(self, date_order: str | None = None) -> dict[str, Any]:
        return {
            "since": typed_time(self.since, "--since", date_order),
            "until": typed_time(self.until, "--until", date_order),
        }
