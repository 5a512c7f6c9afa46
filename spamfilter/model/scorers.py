"""From a vector to a margin: weights and a bias for a linear classifier, and scikit-learn for the others."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import ModelError
from spamfilter.model.container import Arrays
from spamfilter.model.vectorise import Vector
from spamfilter.parallel import batches

Floats = NDArray[np.floating[Any]]

# Beyond scikit-learn's own estimators, which skops trusts. A file that holds any other type is refused.
TRUSTED_TYPES = [
    "sklearn.tree._tree.Tree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
]
_EXPLAINED_FEATURES = 200
_CERTAINTY = 1e-6


class LinearScorer:
    """The margin is the bias plus the weights times the scaled vector, made 1 long if `normalise`.

    `buckets` have a weight and a scale each. All the others have no weight, and `other_scale`.
    `sign_weights` adds a fixed amount for each of the first buckets, the signs, however long the message is.
    """

    def __init__(
        self,
        buckets: NDArray[np.uint32],
        weights: Floats,
        scale: Floats,
        size: int,
        other_scale: float,
        bias: float,
        normalise: bool,
        sign_weights: Sequence[float] = (),
    ) -> None:
        self.bias = bias
        self._arrays = {"buckets": buckets, "weights": weights, "scale": scale}
        self._fields = {
            "size": size,
            "other_scale": other_scale,
            "bias": bias,
            "normalise": normalise,
        }
        self._normalise = normalise
        self.sign_weights = list(sign_weights)
        # As complex numbers, one lookup and one sum give both the product and the squared length.
        known = np.empty(len(buckets), np.complex64)
        known.real, known.imag = (
            np.multiply(weights, scale, dtype=np.float32),
            np.square(scale, dtype=np.float32),
        )
        self._table = np.full(size, 1j * other_scale**2, np.complex64)
        self._table.put(buckets, known)

    def margin(self, vector: Vector) -> float:
        total = complex(np.add.reduce(self._terms(vector)))
        margin = total.real / self._length(total.imag) + self.bias
        return margin + sum(self._of_signs(vector)) if self.sign_weights else margin

    def margins(self, vectors: Iterable[Vector]) -> list[float]:
        return list(map(self.margin, vectors))

    def contributions(self, vector: Vector) -> Floats:
        terms = self._terms(vector)
        shares = terms.real / self._length(float(terms.imag.sum()))
        of_signs = self._of_signs(vector)
        shares[: len(of_signs)] += of_signs
        return shares

    def squared_scales(self, buckets: NDArray[np.uint32]) -> NDArray[np.float32]:
        return self._table.take(buckets).imag

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        return {**self._fields, "rules": self.sign_weights}, self._arrays

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: Arrays) -> "LinearScorer":
        fields = dict(fields)
        sign_weights = fields.pop("rules", ())
        return cls(arrays["buckets"], arrays["weights"], arrays["scale"], **fields, sign_weights=sign_weights)

    def _terms(self, vector: Vector) -> NDArray[np.complex64]:
        terms = self._table.take(vector.indices, mode="wrap")  # quicker than checking them
        if vector.counts is not None and self._normalise:
            terms.real *= vector.counts
            terms.imag *= np.square(vector.counts, dtype=np.float32)
        return terms

    def _of_signs(self, vector: Vector) -> list[float]:
        first = vector.indices[: len(self.sign_weights)].tolist()
        return [self.sign_weights[bucket] for bucket in first[: bisect_left(first, len(self.sign_weights))]]

    def _length(self, squares: float) -> float:
        return math.sqrt(squares) if self._normalise and squares else 1.0


class EstimatorScorer:
    def __init__(
        self, estimator: Any, columns: NDArray[np.uint32], scale: Floats, class_axis: Floats | None = None
    ) -> None:
        self.estimator = estimator
        self.columns = columns  # the sorted buckets that the estimator sees
        self.scale = scale
        self.class_axis = class_axis  # from the mean ham to the mean spam; it breaks the ties of votes

    def margins(self, vectors: Iterable[Vector]) -> list[float]:
        """Many at a time, since a call to an estimator costs more than a row does."""
        rows = (self._row(vector)[0] for vector in vectors)
        groups = batches(rows, lambda row: row.nbytes)
        return [margin for group in groups for margin in self._margins(np.array(group)).tolist()]

    def contributions(self, vector: Vector) -> Floats:
        """How far the margin falls when each of the strongest features is left out."""
        row, in_row, in_vector = self._row(vector)
        strongest = np.argsort(-row[in_row], kind="stable")[:_EXPLAINED_FEATURES]
        rows = np.tile(row, (len(strongest) + 1, 1))
        rows[np.arange(len(strongest)), in_row[strongest]] = 0
        margins = self._margins(rows)
        contributions = np.zeros(len(vector.indices))
        contributions[in_vector[strongest]] = margins[-1] - margins[:-1]
        return contributions

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        import skops.io

        saved = np.frombuffer(skops.io.dumps(self.estimator, compression=8), np.uint8)
        axis = {} if self.class_axis is None else {"lean": self.class_axis}
        return {}, {"estimator": saved, "columns": self.columns, "scale": self.scale, **axis}

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: Arrays) -> "EstimatorScorer":
        import skops.io

        try:
            estimator = skops.io.loads(arrays["estimator"].tobytes(), trusted=TRUSTED_TYPES)
        except Exception as error:
            raise ModelError(f"the model's classifier cannot be loaded; train it again ({error})") from error
        return cls(estimator, arrays["columns"], arrays["scale"], arrays.get("lean"))

    def _margins(self, rows: Floats) -> Floats:
        """Votes tie, and one ham with all of them would leave no spam above the threshold."""
        if self.class_axis is None:
            return margins_from(self.estimator, rows)
        return np.asarray(self.estimator.predict_proba(rows)[:, 1] - 0.5 + rows @ self.class_axis)

    def _row(self, vector: Vector) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
        _, in_row, in_vector = np.intersect1d(self.columns, vector.indices, True, return_indices=True)
        row = np.zeros(len(self.columns))
        row[in_row] = self.scale[in_row] * (1 if vector.counts is None else vector.counts[in_vector])
        return row / (np.linalg.norm(row) or 1), in_row, in_vector


def margins_from(estimator: Any, rows: Any) -> Floats:
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(rows))
    if hasattr(estimator, "predict_joint_log_proba"):
        logs = estimator.predict_joint_log_proba(rows)
    else:
        logs = np.log(estimator.predict_proba(rows) + _CERTAINTY)
    return np.asarray(logs[:, 1] - logs[:, 0])
