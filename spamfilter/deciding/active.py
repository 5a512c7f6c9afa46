"""The model and the corrections that are in force, and following them as they change."""

import os
from typing import TYPE_CHECKING

from spamfilter.config import Config
from spamfilter.errors import ModelError, SpamFilterError
from spamfilter.scoring.model import STARTER_PATH, Model
from spamfilter.store import corrections_file
from spamfilter.store.home import Home, file_version

if TYPE_CHECKING:
    from spamfilter.deciding.fingerprints import Fingerprints


class Active:
    """A file that cannot be read at the start is an error, unless `spare` is a model to use meanwhile."""

    def __init__(self, config: Config, spare: str | None = None) -> None:
        self.config, self._home = config, Home(config.home)
        self.problem: str | None = None
        self.fingerprints: Fingerprints | None = None
        self._wanted = self.path = os.path.abspath(config.model or self._home.model)
        self._model_problem: str | None = None
        self._corrections_version: tuple[int, ...] | None = None
        # No file has the empty version, so beside a spare, one that is missing counts as a change too.
        self._model_version = () if spare else file_version(self._wanted)
        self.model = Model.load(
            spare or (self._wanted if config.model or self._model_version else STARTER_PATH)
        )
        if self.model.is_starter and not (config.model or self._model_version):
            self.path, self._model_version = STARTER_PATH, None
        if spare:
            self.refresh()
        else:
            self._refresh_corrections()

    def refresh(self) -> None:
        """Pick up what has changed. What cannot be read goes into `problem`, and the old goes on serving."""
        problems = []
        for step in (self._refresh_model, self._refresh_corrections):
            try:
                step()
            except SpamFilterError as error:
                problems.append(str(error))
        self.problem = "; ".join(problems) or None

    def _refresh_model(self) -> None:
        if (version := file_version(self._wanted)) != self._model_version:
            # A damaged file is read once, not for every message.
            try:
                self.model, self.path, self._model_problem = Model.load(self._wanted), self._wanted, None
            except ModelError as error:
                self._model_problem = str(error)
            self._model_version = version
        if self._model_problem:
            raise ModelError(self._model_problem)

    def _refresh_corrections(self) -> None:
        if (
            self.config.uses_home
            and (version := file_version(self._home.corrections)) != self._corrections_version
        ):
            records, features_version = corrections_file.read(self._home)
            self.fingerprints = _fingerprints(records, features_version) if len(records) else None
            self._corrections_version = version


def _fingerprints(records: corrections_file.Records, features_version: int) -> "Fingerprints":
    from spamfilter.deciding.fingerprints import Fingerprints  # 3 ms, for hashlib

    return Fingerprints(records, features_version)
