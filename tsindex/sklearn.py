"""Nearest-neighbour estimators for scikit-learn, over an index in memory. docs/scikit-learn.md has examples."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from scipy import sparse

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("tsindex.sklearn needs scikit-learn 1.6 or later: pip install 'tsindex[sklearn]'") from error

from tsindex import metrics
from tsindex.errors import InputError, shown, whole_number
from tsindex.index import Index, create
from tsindex.metrics import MetricName
from tsindex.validate import frames

if TYPE_CHECKING:
    from tsindex.search.metrics.base import Metric

__all__ = ["KNeighborsClassifier", "KNeighborsTransformer"]

Mode = Literal["distance", "connectivity"]


def _as_list(given: Any) -> list | None:
    """The sequences, if they make no array of numbers: symbols, or series of several lengths."""
    if frames.is_column(given):
        given = np.asarray(given, object)
    if not (isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype.kind in "OUT")):
        return None
    if not len(given) or not all(hasattr(item, "__len__") for item in given):
        return None
    has_symbols = any(len(item) and isinstance(next(iter(item)), str) for item in given)
    is_nested = isinstance(given, np.ndarray) and given.ndim == 1
    return list(given) if has_symbols or is_nested or len({np.shape(item) for item in given}) > 1 else None


def _check_mode(mode: object) -> None:
    if mode not in ("distance", "connectivity"):
        raise InputError(f"mode must be 'distance' or 'connectivity', not {shown(mode)}")


class _Neighbors(BaseEstimator):
    """The fitted sequences have their row numbers as ids. A pickle holds them, and the index is built again from it."""

    n_neighbors: int
    metric: Any
    normalize: bool
    axes: str | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _sequences(self, given: Any, reset: bool) -> Any:
        listed = _as_list(given)
        if listed is None:
            return validate_data(self, given, reset=reset, allow_nd=True, ensure_all_finite=False, copy=reset)
        for name in ("n_features_in_", "feature_names_in_") if reset else ():
            self.__dict__.pop(name, None)
        return listed

    def _fit(self, sequences: Any) -> None:
        whole_number("n_neighbors", self.n_neighbors, 1)
        self._fitted = sequences, self.normalize, self.axes
        index = self._build_index()
        metrics.resolve(self.metric, index.info()["kind"] == "symbolic")
        self._index, self.n_samples_fit_ = index, len(sequences)

    def _build_index(self) -> Index:
        sequences, normalize, axes = self._fitted
        index = create(":memory:", normalize=normalize)
        index.add(sequences, ids=range(len(sequences)), axes=axes)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "n_samples_fit_" in state:
            self._index = self._build_index()

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and the row numbers of the `n_neighbors` nearest fitted sequences, for each one in `X`.

        Without `X`, each fitted sequence is a query, and not its own neighbour. Without `return_distance`, only the
        row numbers are returned.
        """
        check_is_fitted(self, "n_samples_fit_")
        k = whole_number("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, 1)
        queries = None if X is None else self._sequences(X, reset=False)
        if k > self.n_samples_fit_ - (X is None):
            raise InputError(f"{k} neighbours are needed, and fit got n_samples = {self.n_samples_fit_}")
        distances, rows = self._index.kneighbors(queries, k, metric=self.metric, axes=self.axes)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: Mode = "connectivity") -> Any:
        """What `kneighbors` gives for `X` and `n_neighbors`, as a CSR matrix of distances or, by `mode`, of ones."""
        _check_mode(mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return sparse.csr_matrix((values, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))


class KNeighborsClassifier(ClassifierMixin, _Neighbors):
    """A vote among the `n_neighbors` nearest sequences by `metric`, which is any that `Index.search` takes.

    `weights` is "uniform", "distance" for the inverse distance, or a function from distances to weights. `normalize`
    z-normalises each series. `axes="channels-first"` says that arrays are (sequences, channels, time).
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        metric: "Metric | MetricName | None" = None,
        normalize: bool = True,
        axes: str | None = None,
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.metric, self.normalize, self.axes = metric, normalize, axes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = self.normalize  # scikit-learn's test data has two features, and so no shape
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Index the sequences `X`, which have the classes `y`."""
        if not callable(self.weights) and self.weights not in ("uniform", "distance", None):
            raise InputError(f"weights must be 'uniform', 'distance' or a function, not {shown(self.weights)}")
        labels = validate_data(self, y=y)
        sequences = self._sequences(X, reset=True)
        check_consistent_length(sequences, labels)
        check_classification_targets(labels)
        self._fit(sequences)
        self.classes_, self._class_of = np.unique(labels, return_inverse=True)
        return self

    def _weights(self, distances: np.ndarray) -> np.ndarray:
        if callable(self.weights):
            return self.weights(distances)
        if self.weights != "distance":
            return np.ones_like(distances)
        # Relative to the nearest, so that nothing overflows. Exact copies take the whole vote.
        nearest = distances[:, :1]
        return np.divide(nearest, distances, out=np.ones_like(distances), where=distances != nearest)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the vote, as (sequences, classes). `X=None` leaves one out in turn."""
        distances, rows = self.kneighbors(X)
        votes = np.zeros((len(rows), len(self.classes_)))
        np.add.at(votes, (np.arange(len(rows))[:, None], self._class_of[rows]), self._weights(distances))
        if not votes.any(axis=1).all():
            raise InputError("weights gave 0 to all neighbours of a sequence, so that it has no class")
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes for each sequence in `X`. A tie goes to the first in `classes_`."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Neighbors):
    """The sparse graph of nearest neighbours, for estimators that take `metric="precomputed"`.

    `mode` is "distance" or "connectivity". As in scikit-learn, "distance" gives one more than `n_neighbors`, since a
    fitted sequence is its own nearest. `metric`, `normalize` and `axes` are those of `KNeighborsClassifier`.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: Mode = "distance",
        metric: "Metric | MetricName | None" = None,
        normalize: bool = True,
        axes: str | None = None,
    ) -> None:
        self.n_neighbors, self.mode = n_neighbors, mode
        self.metric, self.normalize, self.axes = metric, normalize, axes

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the sequences `X`. `y` is ignored."""
        _check_mode(self.mode)
        self._fit(self._sequences(X, reset=True))
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: Any) -> Any:
        """A CSR matrix with a row for each sequence in `X`, and a column for each fitted one."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)
