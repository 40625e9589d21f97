"""How many windows a call compared, why it left out the others, and the notes that say so."""

import math
from typing import NamedTuple

from tsindex.errors import Message, argument, hint, message
from tsindex.records import Id

Example = tuple[int, Id] | None  # the key and the id of the first sequence that something holds for


class Coverage(NamedTuple):
    """Counts of windows, in one file or in several."""

    selected: float = 0  # with those that would start in an outage or a coarse stretch which is not laid out
    compared: int = 0  # or passed over as the user asked, by their standard deviation
    too_coarse: float = 0
    coarse_example: Example = None
    broken_example: Example = None
    unlike_example: Example = None  # whose times are of another kind than the query's
    has_breaks: bool = False
    longest: int = 0  # of the selected sequences, in points

    def merge(self, other: "Coverage") -> "Coverage":
        return Coverage(
            self.selected + other.selected,
            self.compared + other.compared,
            self.too_coarse + other.too_coarse,
            min(filter(None, (self.coarse_example, other.coarse_example)), default=None),
            min(filter(None, (self.broken_example, other.broken_example)), default=None),
            min(filter(None, (self.unlike_example, other.unlike_example)), default=None),
            self.has_breaks or other.has_breaks,
            max(self.longest, other.longest),
        )

    @property
    def share(self) -> float:
        return self.compared / self.selected if self.selected else 0.0

    def note(self, max_missing: float, has_max_gap: bool) -> str | None:
        """What was left out, and which option brings it in."""
        causes: list[str] = []
        if self.coarse_example:
            causes += [
                f"{self._some(self.too_coarse)} where samples lie too far apart to hold the shape, as in "
                f"{self.coarse_example[1]!r}; use a longer query or ",
                hint(by="sample"),
                ", or set its sampling to 'changes' if it logs only those",
            ]
        if self.broken_example:
            broken = self.selected - self.compared - self.too_coarse
            if has_max_gap:
                way = message("; raise ", argument("max_gap"), " or ", argument("max_missing"))
            else:
                update = Message("update(sampling=...)", "`tsindex update --sampling`")
                way = message(
                    "; raise ", argument("max_missing"), ", or say with ", update,
                    " that long steps are pauses ('calendar') or held values ('changes')",
                )  # fmt: skip
                if self.has_breaks:
                    zone = argument("timezone", "=")
                    way = message(way, ". Time also steps back; if the clocks did, add the files with ", zone)
            causes += [
                "; and " * bool(causes) + f"{self._some(broken)} with a gap in time or over {max_missing:.0%} missing "
                f"values, as in {self.broken_example[1]!r}",
                way,
            ]
        causes = ["left out ", *causes] if causes else []
        if self.unlike_example:
            causes.append(
                "; " * bool(causes) + f"compared {self.unlike_example[1]!r} sample by sample, since its times and the "
                "query's are not both clock times or both plain numbers"
            )
        return message(*causes) if causes else None

    def _some(self, count: float) -> str:
        percent = 100 * count / self.selected
        if percent < 1:
            return f"{count:,.0f} of {self.selected:,.0f} windows"
        return "every window" if count == self.selected else f"{min(math.ceil(percent), 99)}% of the windows"
