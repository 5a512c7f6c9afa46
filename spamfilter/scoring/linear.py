"""The one scorer behind every linear classifier: weights and a bias."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spamfilter.features.vectorise import Vector
from spamfilter.scoring.container import Arrays

Floats = NDArray[np.floating[Any]]


class LinearScorer:
    """The margin is the bias plus the weights times the scaled vector, made 1 long if `normalise`.

    `buckets` have a weight and a scale each. All the others have no weight, and `other_scale`.
    `rules` adds a fixed amount for each of the first buckets, the signs, however long the message is.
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
        rules: Sequence[float] = (),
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
        self.rules = list(rules)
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
        return margin + sum(self._ruled(vector)) if self.rules else margin

    def margins(self, vectors: Iterable[Vector]) -> list[float]:
        return list(map(self.margin, vectors))

    def contributions(self, vector: Vector) -> Floats:
        terms = self._terms(vector)
        shares = terms.real / self._length(float(terms.imag.sum()))
        ruled = self._ruled(vector)
        shares[: len(ruled)] += ruled
        return shares

    def squared_scales(self, buckets: NDArray[np.uint32]) -> NDArray[np.float32]:
        return self._table.take(buckets).imag

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        return {**self._fields, "rules": self.rules}, self._arrays

    @classmethod
    def restore(cls, fields: dict[str, Any], arrays: Arrays) -> "LinearScorer":
        return cls(arrays["buckets"], arrays["weights"], arrays["scale"], **fields)

    def _terms(self, vector: Vector) -> NDArray[np.complex64]:
        terms = self._table.take(vector.indices, mode="wrap")  # quicker than checking them
        if vector.counts is not None and self._normalise:
            terms.real *= vector.counts
            terms.imag *= np.square(vector.counts, dtype=np.float32)
        return terms

    def _ruled(self, vector: Vector) -> list[float]:
        first = vector.indices[: len(self.rules)].tolist()
        return [self.rules[bucket] for bucket in first[: bisect_left(first, len(self.rules))]]

    def _length(self, squares: float) -> float:
        return math.sqrt(squares) if self._normalise and squares else 1.0
