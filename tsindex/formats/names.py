"""What the name of a column says about its part in a table."""

import re
from functools import lru_cache

TIME, MAYBE_TIME, PART, INDEX = "time", "maybe time", "part of a date", "index"
KEY, MAYBE_KEY, CASE, ACTIVITY, LABEL, REMARK = "key", "maybe key", "case", "activity", "label", "remark"

_TIME = r"time|times|timestamp|date|datetime|unixtime|epoch|zeit|zeitstempel|uhrzeit|datum|fecha|tiempo|temps"
_UNIT = r"s|sec|secs|seconds|ms|millis|us|µs|ns|min|minutes|h|hours|days|utc|gmt|local|unix|stamp|idx|index|step"
_THING = (
    r"series|sensor|device|station|site|machine|meter|item|store|sku|product|subject|patient|user|customer"
    r"|host|node|asset|tag|channel|run|trial|session|entity|location|group|engine"
)
_ROLES = {
    INDEX: r"|unnamed \d+|index level \d+|level 0",
    PART: r"year|yr|yyyy|jahr|month|monat|day|hour|minute|second|quarter|week",
    TIME: rf"(?:(?:{_UNIT}|elapsed|mess|event) )*(?:{_TIME}|ds|ts)(?: (?:{_TIME}|{_UNIT}|in|[ymd]+))*|timestep",
    CASE: r"(?:case|trace)(?: ?id| concept name)?",
    ACTIVITY: r"activity(?: name)?|concept name|event(?: name| type)?|action|task",
    KEY: rf"(?:.* )?(?:id|uuid)|(?:{_THING})(?:id| name| no| nr| number| code)|series|symbol|ticker|key",
    MAYBE_KEY: rf"{_THING}|name|metric|variable|country|city|region",
    LABEL: r"label|class|class label",
    MAYBE_TIME: rf"(?:[tx]|elapsed)(?: (?:{_UNIT}))?|step|index|idx|sample|frame|cycle|tick|period|row|seconds"
    rf"|secs?|ms|millis|micros|minutes|(?:.* )?(?:{_TIME})(?: .*)?",
    REMARK: r"(?:.* )?(?:status|state|quality|flags?|units?|notes?|comments?|remarks?|weather|description)",
}
_PARTS = {"yr": "year", "yyyy": "year", "jahr": "year", "monat": "month"}


def words_of(name: str) -> str:
    """A name as lower-case words: "SensorID" and "sensor_id" both give "sensor id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


@lru_cache(maxsize=1 << 14)
def role_of(name: str) -> str | None:
    """The role that a name suggests, if any."""
    words = words_of(name)
    if not words and name.strip() not in ("", "#"):
        return None
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, words)), None)


def part_of(name: str) -> str:
    """Which part of a date a column with the role PART holds."""
    words = words_of(name)
    return _PARTS.get(words, words)


def is_named(name: str, position: int, references: tuple[str, ...]) -> bool:
    """Whether one of the user's references to columns may mean this one."""
    return any(each == str(position) or each.strip().lower() == name.strip().lower() for each in references)
