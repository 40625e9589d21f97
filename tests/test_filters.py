import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.search import passes

import tsindex

fields = st.sampled_from(["a", "b", "c.d", "'; DROP TABLE sequences; --"])
ordered = st.sampled_from([0, 1, 1.0, 1.5, -3, 2**53, 2**53 + 1, 2**70, "1", "", "a", "é", "B"])
scalars = ordered | st.sampled_from([True, False, None])
conditions = st.one_of(
    scalars,
    st.dictionaries(st.sampled_from(["$eq", "$ne"]), scalars, min_size=1),
    st.dictionaries(st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), ordered, min_size=1),
    st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(scalars, max_size=3), min_size=1),
)
filters = st.recursive(
    st.dictionaries(fields, conditions, max_size=2),
    lambda inner: st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, min_size=1, max_size=3)),
    max_leaves=4,
)


@given(
    st.lists(st.dictionaries(fields, scalars | st.just([1]) | st.just({"a": 1})), min_size=1, max_size=30),
    st.lists(filters, min_size=1, max_size=8),
    st.booleans(),
)
def test_filters_equal_the_plain_reading(metas, wheres, stored):
    with tsindex.create(":memory:") as index:
        index.add(np.ones((len(metas), 2)), meta=metas)
        if stored:
            index.compact()
        for where in wheres:
            expected = [id for id, meta in enumerate(metas) if passes(meta, where)]
            assert index.search([1, 1], None, where=where).ids == expected


def test_types_do_not_mix():
    with tsindex.create(":memory:") as index:
        index.add(np.ones((4, 2)), meta=[{"v": 1}, {"v": "1"}, {"v": True}, {"v": np.float32(1)}])
        assert [index.ids({"v": value}) for value in (1, "1", True, np.int64(1))] == [[0, 3], [1], [2], [0, 3]]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("label=V", "must be a dict"),
        ({"a": {"$like": 1}}, r"unknown operator '\$like'"),
        ({"$not": {}}, r"unknown operator '\$not'"),
        ({"a": {}}, "no condition"),
        ({"a": [1, 2]}, r"\$in"),
        ({"a": {"$in": "abc"}}, "takes a list"),
        ({"a": {"$gt": None}}, "number or text"),
        ({"a": float("nan")}, "nan"),
        ({"$or": []}, "at least one"),
        ({"$or": [1]}, "must be a dict"),
    ],
)
def test_bad_filters_fail_even_on_an_empty_index(where, cause):
    with tsindex.create(":memory:") as index, pytest.raises(tsindex.InputError, match=cause):
        index.search([1, 2], where=where)
