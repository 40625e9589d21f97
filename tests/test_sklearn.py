"""The estimators, held to scikit-learn's checks and to its own neighbours on normalised rows."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.utils.estimator_checks import check_estimator

import tsindex
from tsindex.sklearn import KNeighborsClassifier, KNeighborsTransformer

RANDOM = np.random.default_rng(0)
LABELS = np.array(["slow", "fast", "faster"])[np.arange(90) % 3]
ROWS = np.sin(np.outer(1 + np.arange(90) % 3, np.arange(32)) / 5) + RANDOM.normal(size=(90, 32)) * 0.9
PLAIN = scale(ROWS, axis=1)


@pytest.mark.parametrize(
    "estimator", [KNeighborsClassifier(), KNeighborsClassifier(normalize=False), KNeighborsTransformer()], ids=repr
)
def test_check_estimator(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("weights", ["uniform", "distance", np.exp])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_votes_equal_scikit_learns(weights, metric):
    ours = KNeighborsClassifier(4, weights=weights, metric=metric).fit(ROWS[:60], LABELS[:60])
    theirs = neighbors.KNeighborsClassifier(4, weights=weights, metric=metric, algorithm="kd_tree")
    theirs.fit(PLAIN[:60], LABELS[:60])
    np.testing.assert_allclose(ours.predict_proba(ROWS[50:]), theirs.predict_proba(PLAIN[50:]))
    assert ours.predict(ROWS[50:]).tolist() == theirs.predict(PLAIN[50:]).tolist()
    np.testing.assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])


def test_the_graph_feeds_dbscan_and_lof():
    for mode in ("distance", "connectivity"):
        ours = KNeighborsTransformer(mode=mode).fit_transform(ROWS)
        theirs = neighbors.KNeighborsTransformer(mode=mode).fit_transform(PLAIN)
        assert ours.nnz == theirs.nnz
        np.testing.assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-6)
    clusters = make_pipeline(KNeighborsTransformer(40), DBSCAN(5, metric="precomputed")).fit_predict(ROWS)
    assert clusters.tolist() == DBSCAN(5).fit_predict(PLAIN).tolist() and len(set(clusters)) > 2
    outliers = make_pipeline(KNeighborsTransformer(10), neighbors.LocalOutlierFactor(10, metric="precomputed"))
    expected = neighbors.LocalOutlierFactor(10).fit(PLAIN).negative_outlier_factor_
    np.testing.assert_allclose(outliers.fit(ROWS)[-1].negative_outlier_factor_, expected)


def test_a_grid_search_in_processes():
    pipeline = make_pipeline(FunctionTransformer(np.tanh), KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": [1, 7], "kneighborsclassifier__metric": ["euclidean", tsindex.Lp(1)]}
    scores = [
        GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs, error_score="raise").fit(ROWS, LABELS).cv_results_
        for jobs in (1, 2)
    ]
    assert scores[0]["mean_test_score"].tolist() == scores[1]["mean_test_score"].tolist()
    assert scores[0]["mean_test_score"].min() > 0.8


@pytest.mark.parametrize(
    ("sequences", "options"),
    [
        ([row[: 24 + number % 8] for number, row in enumerate(ROWS)], {"metric": "dtw"}),
        (pd.Series(list(ROWS), index=range(5, 95)), {}),
        (pd.DataFrame(ROWS).add_prefix("t"), {}),
        (np.stack([ROWS, ROWS**2], axis=1), {"axes": "channels-first"}),
        (np.stack([ROWS, ROWS**2], axis=2), {}),
        ([f"{label}{number}" for number, label in enumerate(LABELS)], {"metric": "levenshtein"}),
        (pd.Series([f"{label}{number}" for number, label in enumerate(LABELS)]), {}),
        ([[label] * (1 + number % 4) for number, label in enumerate(LABELS)], {}),
    ],
)
def test_kinds_of_sequence_survive_a_pickle(sequences, options):
    fitted = pickle.loads(pickle.dumps(KNeighborsClassifier(1, **options).fit(sequences, LABELS)))
    assert fitted.score(sequences, LABELS) == 1 and fitted.score(None, LABELS) > 0.5


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (KNeighborsClassifier(0), "n_neighbors"),
        (KNeighborsClassifier(91), "n_samples = 90"),
        (KNeighborsClassifier(weights="inverse"), "weights"),
        (KNeighborsClassifier(metric="cosine"), "unknown metric"),
        (KNeighborsTransformer(mode="graph"), "mode"),
    ],
)
def test_bad_parameters(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(ROWS, LABELS).kneighbors(ROWS)


def test_the_examples_of_the_manual_run():
    page, names = (Path(__file__).parents[1] / "docs/scikit-learn.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL):
        exec(block, names)
    assert names["search"].best_score_ > 0.9 and len(set(names["clusters"])) == 3
