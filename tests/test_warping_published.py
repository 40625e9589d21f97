"""Agreement with others: the 1-NN error rates of the UCR archive, and tslearn's DTW and LCSS."""

import csv
import itertools
import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from reference.search import assert_answer

import tsindex
from tsindex import DTW, LCSS

SETS = ["ArrowHead", "Beef", "Coffee", "CricketX", "FaceFour", "GunPoint", "ItalyPowerDemand", "OSULeaf"]


@pytest.mark.parametrize("name", SETS)
def test_error_rates_equal_the_published_ones(data, name):
    with open(data / "ucr" / "published.csv") as file:
        [published] = (line for line in csv.DictReader(file) if line["name"] == name)
    [train], [test] = (list((data / "ucr" / name).glob(f"*_{part}.*")) for part in ("TRAIN", "TEST"))
    length, queries = int(published["length"]), list(tsindex.read(test))
    metrics = {
        "ed_error": "euclidean",
        "dtw_learned_error": DTW(math.ceil(length * int(published["learned_window_pct"]) / 100)),
        "dtw_full_error": DTW(length),
    }
    with tsindex.create(":memory:", normalize=False) as index:
        index.add(tsindex.read(train))
        for column, metric in metrics.items():
            answers = index.search_many(queries, 1, metric=metric)
            wrong = [
                found[0].meta["label"] != query.meta["label"] for found, query in zip(answers, queries, strict=True)
            ]
            assert f"{np.mean(wrong):.4f}" == published[column], column


# tslearn takes far longer to compile than to work these out without numba, so it gets a process of its own.
BY_TSLEARN = """
import json, sys
from tslearn.metrics import dtw, lcss

answers = []
for query, rows, band in json.load(sys.stdin):
    window = {"global_constraint": "sakoe_chiba", "sakoe_chiba_radius": band}
    answers.append([[dtw(query, row, **window), 1 - lcss(query, row, 1.5, **window)] for row in rows])
print(json.dumps(answers))
"""


def test_distances_equal_those_of_tslearn():
    pytest.importorskip("tslearn")
    rng, cases = np.random.default_rng(0), []
    for channels, band in itertools.product([1, 3], [0, 3, 40]):
        lengths = [14, 14, *rng.integers(3, 28, 40)]
        query, *rows = (np.cumsum(rng.normal(size=(n, channels)), axis=0).tolist() for n in lengths)
        cases.append((query, rows, band))
    printed = subprocess.check_output(
        [sys.executable, "-c", BY_TSLEARN],
        input=json.dumps(cases).encode(),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    for (query, rows, band), answers in zip(cases, json.loads(printed), strict=True):
        with tsindex.create(":memory:", normalize=False) as index:
            index.add([np.array(row) for row in rows])
            for metric, distances in zip([DTW(band), LCSS(1.5, band)], np.transpose(answers), strict=True):
                for k in (5, None):
                    assert_answer(index.search(np.array(query), k, metric=metric), dict(enumerate(distances)), k)
