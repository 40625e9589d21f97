"""`$id` and `$glob`."""

from fnmatch import fnmatchcase
from itertools import pairwise

import numpy as np
import pytest
from commandline import answer, refusal, succeed
from hypothesis import given
from hypothesis import strategies as st
from reference.trend import id_passes

import tsindex

ids = st.sampled_from(
    [7, "8", "07", -3, 70, 2**62, "2024", "2024-01", "a", "a*", "a/b", "ab", "A", "é", "[a]", "z" * 300]
)
patterns = st.lists(st.sampled_from([*"**?a7/2-[]", "[0-9]", "[!a]", "[*]", "z" * 299]), max_size=3).map("".join)
conditions = st.tuples(st.sampled_from(["$glob", "$nglob"]), patterns) | st.tuples(
    st.sampled_from(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]), ids | st.sampled_from(["7", 8])
)


@given(st.lists(ids, min_size=2, unique=True), st.lists(conditions, min_size=2, max_size=8), st.booleans())
def test_filters_on_ids_equal_the_plain_reading(stored, asked, in_segment):
    with tsindex.create(":memory:") as index:
        index.add(np.ones((len(stored), 2)), ids=stored, meta=[{"id": "a"}] * len(stored))
        if in_segment:
            index.compact()
        index.delete([stored[0]])
        for one, other in pairwise(asked):
            first, second = ({"$id": dict([each])} for each in (one, other))
            assert index.ids(first) == [id for id in stored[1:] if id_passes(id, *one)]
            both = [id for id in stored[1:] if id_passes(id, *one) and id_passes(id, *other)]
            assert index.ids({"$and": [first, {"id": "a"}, second]}) == both


@given(st.lists(ids | st.none(), min_size=1, max_size=12), st.lists(patterns, min_size=1, max_size=8))
def test_a_glob_on_metadata_matches_text_alone(values, asked):
    with tsindex.create(":memory:") as index:
        index.add(np.ones((len(values), 2)), meta=[{} if value is None else {"v": value} for value in values])
        for pattern in asked:
            found = [id for id, value in enumerate(values) if isinstance(value, str) and fnmatchcase(value, pattern)]
            assert index.ids({"v": {"$glob": pattern}}) == found
            assert index.ids({"v": {"$nglob": pattern}}) == [id for id in index if id not in found]


def test_an_id_is_no_unknown_key():
    with tsindex.create(":memory:") as index:
        index.add(np.eye(3), ids=["north/a", "north/b", 7])
        matches = index.search([1, 0, 0], where={"$id": {"$ne": "7"}})
        assert matches.ids == ["north/a", "north/b"] and matches.note is None
        assert index.delete(where={"$id": {"$glob": "north/*"}}) == 2 and index.ids() == [7]
        for pattern in (7, None, "*" * 5000):
            with pytest.raises(tsindex.InputError, match="takes a pattern"):
                index.ids({"$id": {"$glob": pattern}})


@pytest.fixture
def db(tmp_path):
    with tsindex.create(tmp_path / "a.db") as index:
        names = ["north/a", "north/b", "flow [l/s]", "a*", "ab", 7]
        index.add(np.eye(6), ids=names, meta=[{"id": 7, "site": "north"}, *[{}] * 5])
    return tmp_path / "a.db"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("id=north/*", ["north/a", "north/b"]), ("id!=*a*", ["north/b", "flow [l/s]", 7]), ("id=a?", ["a*", "ab"]),
        ("id='a*'", ["a*"]), ("id=flow [l/s]", ["flow [l/s]"]), ("id=*[l/s]", ["flow [l/s]"]), ("id=7", [7]),
        ('$id="7"', [7]), ("id>=5", [7]), ("meta.id=7", ["north/a"]), ("site=n*", ["north/a"]),
    ],
)  # fmt: skip
def test_conditions_on_the_command_line(db, condition, expected):
    assert answer("grep", db, "", "--where", condition) == expected


def test_delete_does_not_guess_between_an_id_and_a_key_of_that_name(db):
    assert "meta.id" in refusal("delete", db, "--where", "id=7")
    assert "holds 5" in succeed("delete", db, "--where", "meta.id=7").err
    succeed("delete", db, "--where", "id=7")
    assert answer("grep", db, "") == ["north/b", "flow [l/s]", "a*", "ab"]
