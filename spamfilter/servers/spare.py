"""The last good model, for a worker that starts beside a bad one. No cleaning or full disk can touch it."""

import contextlib
import os

from spamfilter.errors import ModelError
from spamfilter.scoring.model import Model
from spamfilter.store.locks import locked


class Spare:
    """Lies in the memory of the process that makes it. Workers get a copy of this object, and write there."""

    def __init__(self, first: Model) -> None:
        self._first, self._path = first.to_bytes(), f"/proc/{os.getpid()}/fd/{os.memfd_create('spare model')}"

    def keep(self, model: Model) -> None:
        # An older spare is no reason to fail a request.
        with contextlib.suppress(OSError), locked(self._path, wait=True), open(self._path, "wb") as file:
            file.write(model.to_bytes())

    def load(self) -> Model:
        with contextlib.suppress(OSError, ModelError), locked(self._path, wait=True):
            return Model.load(self._path)
        return Model.from_bytes(self._first)
