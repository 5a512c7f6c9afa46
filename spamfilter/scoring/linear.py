"""The one scorer behind every linear classifier: weights and a bias."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spamfilter.features.vectorise import Vector
from spamfilter.scoring.container import Arrays

Floats = NDArray[np.floating[Any]]


class LinearScorer:
    """`table` has a row for each bucket: its weight times its scale, and its scale squared.

    The margin is the dot product with the scaled vector, divided by that vector's length
    if `normalise` is set, plus the bias.
    """

    def __init__(self, table: Floats, bias: float, normalise: bool) -> None:
        self.table = table
        self.bias = bias
        self.normalise = normalise
        # As complex numbers, one lookup and one sum give both the product and the length.
        self._rows = table.astype(np.float32, copy=False).view(np.complex64).ravel()

    def margin(self, vector: Vector) -> float:
        total = complex(np.add.reduce(self._terms(vector)))
        return total.real / self._length(total.imag) + self.bias

    def contributions(self, vector: Vector) -> Floats:
        terms = self._terms(vector)
        return terms.real / self._length(float(terms.imag.sum()))

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        return {"kind": "linear", "bias": self.bias, "normalise": self.normalise}, {"table": self.table}

    def _terms(self, vector: Vector) -> NDArray[np.complex64]:
        terms = self._rows.take(vector.indices)
        if vector.counts is not None and self.normalise:
            terms.real *= vector.counts
            terms.imag *= np.square(vector.counts, dtype=np.float32)
        return terms

    def _length(self, squares: float) -> float:
        return math.sqrt(squares) if self.normalise and squares else 1.0
