"""Random series of writes and queries, against a dict and the plain references."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from reference import elastic, find, lcs, represent, search

import tsindex
from tsindex import Record
from tsindex.segments import merge_policy
from tsindex.store import chunks

SEEDS = st.integers(0, 2**16)
IDS = st.sampled_from([0, 1, "1", 2, 5, 9, 14, 30, "a", "b", "07"])
WHERES = st.sampled_from(
    [None, None, {"group": 0}, {"group": {"$gte": 1}}, {"$or": [{"group": 2}, {"tag": {"$ne": "x"}}]}]
)
KS = st.sampled_from([1, 3, 10, None])
LENGTH = 8
DISTANCES = {
    "euclidean": search.euclidean,
    "spectrum": search.spectrum,
    "manhattan": lambda a, b: elastic.lp(a, b, 1),
    "chebyshev": lambda a, b: elastic.lp(a, b, np.inf),
    tsindex.Lp(3): lambda a, b: elastic.lp(a, b, 3),
    tsindex.DTW(2): lambda a, b: elastic.dtw(a, b, 2),
    tsindex.LCSS(0.4): lambda a, b: elastic.lcss(a, b, 0.4),
}


class Model(RuleBasedStateMachine):
    """`records` is what the index should hold, by the text of each id and in the order of adding."""

    def __init__(self):
        super().__init__()
        # So small that a few dozen short rows make tails, segments, merges and chunks.
        self.patch, self.folder = pytest.MonkeyPatch(), tempfile.TemporaryDirectory()
        self.patch.setattr(merge_policy, "MAX_TAIL_ROWS", 4)
        self.patch.setattr(merge_policy, "MAX_WEIGHT", 64 * 16)
        self.patch.setattr(chunks, "CHUNK_VALUES", 24)
        self.path, self.records, self.next_id = Path(self.folder.name) / "model.db", {}, 0
        self.options = {"normalize": True, "length": None, "words": tsindex.SAX(4, 4)}
        self.index = tsindex.create(self.path, **self.options)
        self.reader = tsindex.open(self.path, readonly=True)  # its caches outlive every `reopen`

    def teardown(self):
        try:
            assert self.index.check() == []
        finally:
            self.index.close(), self.reader.close(), self.patch.undo(), self.folder.cleanup()

    def selected(self, where):
        return {record.id: record for record in self.records.values() if search.passes(record.meta, where)}

    def record(self, random, id, length):
        times = random.choice([1, 1, 1, 1, 1, 40], length).cumsum() if random.integers(3) == 0 else None
        meta = [{}, {"group": int(random.integers(3))}, {"group": 1, "tag": "x"}][random.integers(3)]
        return Record(id, self.values(random, length), times, meta)

    def store(self, records, ids, on_conflict="error"):
        for record, id in zip(records, ids, strict=True):
            record.id = self.next_id if record.id is None else record.id
            assert record.id == id
            if re.fullmatch("0|[1-9][0-9]*", str(id)):
                self.next_id = max(self.next_id, int(id) + 1)
            if on_conflict == "replace":
                self.records.pop(str(id), None)
            self.records.setdefault(str(id), record)

    @rule(seed=SEEDS, count=st.sampled_from([1, 3, 6, 20]), stacked=st.booleans())
    def add(self, seed, count, stacked):
        random = np.random.default_rng(seed)
        records = [self.record(random, None, LENGTH) for _ in range(count)]
        records[-1].values = records[0].values  # a tie
        if stacked and not isinstance(records[0].values, str):
            records = [Record(None, record.values, None, record.meta) for record in records]
            ids = self.index.add(np.array([each.values for each in records]), meta=[each.meta for each in records])
        else:
            ids = self.index.add(iter(records))
        self.store(records, ids)

    @rule(seed=SEEDS, ids=st.lists(IDS, max_size=6), on_conflict=st.sampled_from(["replace", "skip", "error"]))
    def add_named(self, seed, ids, on_conflict):
        random = np.random.default_rng(seed)
        records = [self.record(random, id, random.choice([LENGTH, LENGTH, 3, 30])) for id in ids]
        if on_conflict == "error" and len({*map(str, ids), *self.records}) < len(ids) + len(self.records):
            with pytest.raises(tsindex.InputError, match="taken"):
                self.index.add(records)
        else:
            self.store(records, self.index.add(records, on_conflict=on_conflict), on_conflict)

    @precondition(lambda self: self.records)
    @rule(seed=SEEDS, length=st.sampled_from([1, 4, 16, 30]))
    def append(self, seed, length):
        random = np.random.default_rng(seed)
        record = list(self.records.values())[random.integers(min(4, len(self.records)))]
        more, times = self.values(random, length), None
        if record.times is not None:
            times = record.times[-1] + 1 + np.arange(length)
            record.times = np.concatenate([record.times, times])
        self.index.append(record.id, more, times)
        record.values = record.values + more if isinstance(more, str) else np.concatenate([record.values, more])

    @rule(ids=st.none() | st.lists(IDS, max_size=5), where=WHERES)
    def delete(self, ids, where):
        tested = set(re.findall("group|tag", str(where)))
        if self.records and tested - {key for record in self.records.values() for key in record.meta}:
            with pytest.raises(tsindex.InputError, match="no sequence has the key"):
                self.index.delete(ids, where=where)
        elif (ids is not None or where is not None) and self.records:
            doomed = [str(id) for id in self.selected(where) if ids is None or str(id) in map(str, ids)]
            assert self.index.delete(ids, where=where) == len(doomed)
            self.records = {name: record for name, record in self.records.items() if name not in doomed}

    @rule()
    def compact(self):
        self.index.compact()

    @rule(normalize=st.booleans(), length=st.sampled_from([None, 6, 6]), segments=st.sampled_from([4, 7]))
    def reindex(self, normalize, length, segments):
        self.options = {"normalize": normalize, "length": length, "words": tsindex.SAX(segments, 4)}
        self.index.reindex(**self.options)

    @rule()
    def reopen(self):
        self.index.close()
        self.index = tsindex.open(self.path)

    @invariant()
    def holds_the_records(self):
        assert self.index.ids() == list(self.selected(None)) and len(self.reader) == len(self.records)

    @rule(where=WHERES, absent=IDS)
    def get(self, where, absent):
        assert self.reader.ids(where) == list(self.selected(where))
        assert (absent in self.reader) == (str(absent) in self.records)
        for id, record in self.selected(where).items():
            found = self.reader.get(id)
            np.testing.assert_equal((found.values, found.times), (record.values, record.times))
            assert (found.meta, found.word) == (record.meta, self.word(record.values))

    @rule(seed=SEEDS, k=KS, where=WHERES, over=st.sampled_from(["max", "min"]))
    def search_words(self, seed, k, where, over):
        query = self.values(np.random.default_rng(seed), LENGTH)
        words = {id: self.word(record.values) for id, record in self.selected(where).items()}
        matches = self.reader.search(query, k, metric=tsindex.LCS(over), where=where)
        assert [(match.id, match.distance) for match in matches] == lcs.nearest(self.word(query), words, k, over)
        pattern = re.escape(self.word(query)[:2])
        assert self.reader.grep(pattern, where=where) == [id for id in words if re.search(pattern, words[id])]


class Numbers(Model):
    @initialize(channels=st.sampled_from([1, 2]), length=st.sampled_from([None, 6]))
    def start(self, channels, length):
        self.shape = () if channels == 1 else (channels,)
        self.reindex(True, length, 4)
        self.add(0, 6, True)

    def values(self, random, length):
        values = random.normal(size=(length, *self.shape))
        if length > LENGTH:
            values[random.integers(length)] = np.nan
        return values

    def compared(self, values):
        return search.compared(values, self.options["normalize"], self.options["length"])

    def word(self, values):
        columns = search.compared(values, False, self.options["length"]).T
        return "".join(represent.sax(column, self.options["words"].segments, 4) for column in columns)

    @rule(seed=SEEDS, k=KS, where=WHERES, max_distance=st.sampled_from([np.inf, np.inf, 0.6, 3.1]))
    def search(self, seed, k, where, max_distance):
        random = np.random.default_rng(seed)
        queries, options = [self.values(random, LENGTH) for _ in range(2)], {"where": where}
        rows = {id: self.compared(record.values) for id, record in self.selected(where).items()}
        query = self.compared(queries[0])
        for metric, distance in DISTANCES.items():
            options |= {"metric": metric, "max_distance": max_distance}
            if not hasattr(metric, "band") and any(len(row) != len(query) for row in rows.values()):
                with pytest.raises(tsindex.InputError, match="point by point"):
                    self.reader.search(queries[0], k, **options)
                continue
            truth = {id: distance(query, row) for id, row in rows.items()}
            search.assert_answer(matches := self.reader.search(queries[0], k, **options), truth, k, max_distance)
            assert self.index.search_many(queries, k, **options)[0] == matches
            for match in self.index.search(queries[0], k, candidates=5, **options):
                assert match.distance == pytest.approx(truth[match.id])

    @rule(seed=SEEDS, k=KS, where=WHERES, band=st.sampled_from([None, 1]), exclusion=st.sampled_from([0, 4]))
    def find(self, seed, k, where, band, exclusion):
        query = self.values(np.random.default_rng(seed), 5)
        profiles = {
            id: find.profile(record.values, query, self.options["normalize"], band=band)
            for id, record in self.selected(where).items()
        }
        options = {"metric": band and tsindex.DTW(band), "where": where, "exclusion": exclusion, "max_gap": np.inf}
        matches = self.reader.find(query, k, **options)
        find.assert_greedy(matches, profiles, k, exclusion)


class Symbols(Model):
    @initialize()
    def start(self):
        self.add(0, 6, False)

    def values(self, random, length):
        return "".join(random.choice(list("abcé"), length))

    def word(self, values):
        return values

    @rule(seed=SEEDS, k=KS, where=WHERES)
    def find(self, seed, k, where):
        query = self.values(np.random.default_rng(seed), 5)
        texts = {id: record.values for id, record in self.selected(where).items()}
        matches = self.reader.find(query, k, where=where, max_gap=np.inf)
        assert [(match.id, match.offset, match.distance) for match in matches] == lcs.windows(query, texts, k)


TestNumbers, TestSymbols = Numbers.TestCase, Symbols.TestCase
TestNumbers.settings = settings(max_examples=settings().max_examples // 4, stateful_step_count=30)
TestSymbols.settings = settings(max_examples=settings().max_examples // 8, stateful_step_count=30)
