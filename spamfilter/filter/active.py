"""The model, corrections, rules and correspondents that are in force, and following them as they change."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from spamfilter.config import Config
from spamfilter.errors import ModelError, SpamFilterError
from spamfilter.filter import corrections_file, indexes
from spamfilter.filter.correspondents import Correspondents
from spamfilter.filter.files import Home, file_version
from spamfilter.filter.rules import Rules
from spamfilter.model.model import STARTER_PATH, Model

if TYPE_CHECKING:
    from spamfilter.filter.fingerprints import Fingerprints


class Active:
    """A file that cannot be read at the start is an error, unless `spare` is a model to use meanwhile."""

    def __init__(self, config: Config, spare: Model | None = None) -> None:
        self.config, self.home = config, Home(config.home)
        self.problem: str | None = None
        self.fingerprints: Fingerprints | None = None
        self.rules: Rules | None = None
        self.correspondents: Correspondents | None = None
        self._wanted = self.path = os.path.abspath(config.model or self.home.model)
        self._model_problem: str | None = None
        home, self._versions = self.home, dict[str, object]()
        loaders = {
            home.corrections: self._load_corrections,
            home.rules: self._load_rules,
            home.correspondents: self._load_correspondents,
        }
        self._steps: list[Callable[[], None]] = [
            partial(self._reload, *each) for each in loaders.items() if config.uses_home
        ]
        # No file has the empty version, so beside a spare, one that is missing counts as a change too.
        self._model_version = () if spare else file_version(self._wanted)
        self.model = spare or Model.load(
            self._wanted if config.model or self._model_version else STARTER_PATH
        )
        if self.model.is_starter and not (config.model or self._model_version):
            self.path, self._model_version = STARTER_PATH, None
        if spare:
            self.refresh()
        else:
            for step in self._steps:
                step()

    def refresh(self) -> None:
        """Pick up what has changed. What cannot be read goes into `problem`, and the old goes on serving."""
        problems = []
        for step in (self._refresh_model, *self._steps):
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

    def _reload(self, path: str, load: Callable[[], None]) -> None:
        if (version := file_version(path)) != self._versions.get(path, ()):
            load()
            self._versions[path] = version

    def _load_corrections(self) -> None:
        records, features_version, *_ = corrections_file.read(self.home)
        if not len(records):
            self.fingerprints = None
            return
        from spamfilter.filter.fingerprints import Fingerprints  # 3 ms, for hashlib

        self.fingerprints = Fingerprints(records, features_version)

    def _load_rules(self) -> None:
        _, arrays = indexes.read(self.home, self.home.rules)
        self.rules = Rules(arrays) if len(arrays.get("keys", ())) else None

    def _load_correspondents(self) -> None:
        _, arrays = indexes.read(self.home, self.home.correspondents)
        self.correspondents = Correspondents(arrays) if arrays else None
