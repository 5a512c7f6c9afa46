"""The filter as it stands now: the active model and the user's corrections. Reads plain files only."""

import os
from typing import TYPE_CHECKING

from spamfilter.errors import ModelError, SpamFilterError
from spamfilter.mail.parse import parse
from spamfilter.scoring.model import STARTER_PATH, Model
from spamfilter.scoring.result import Result
from spamfilter.store.home import Home, file_version

if TYPE_CHECKING:
    from spamfilter.service.corrections import Corrections


class ActiveFilter:
    """With `model_path`, that file stands in for the home's model, and only a named home is read at all.

    A file that cannot be read at the start is an error, unless `spare` names a model to serve with meanwhile.
    """

    model: Model

    def __init__(
        self, home: str | None = None, model_path: str | None = None, spare: str | None = None
    ) -> None:
        self.problem: str | None = None
        self._home = Home(home) if home or not model_path else None
        self._wanted = os.path.abspath(model_path) if model_path else Home(home).model
        self._model_version: tuple[int, ...] | None = None
        self._model_problem: str | None = None
        self._corrections: Corrections | None = None
        self._corrections_version: tuple[int, ...] | None = None
        if spare:
            self.model, self.path = Model.load(spare), STARTER_PATH
            if model_path or not self.model.is_starter:
                # No file has this version, so one that is missing counts as a change too.
                self.path, self._model_version = self._wanted, ()
            self.refresh()
            return
        if model_path or file_version(self._wanted):
            self._load_model()
        else:
            self.model, self.path = Model.load(STARTER_PATH), STARTER_PATH
        self._refresh_corrections()

    def score(self, raw: bytes, explain: bool = False) -> Result:
        return self.score_all([raw], explain)[0]

    def score_all(self, raws: list[bytes], explain: bool = False) -> list[Result]:
        model, corrections = self.model, self._corrections
        messages = list(map(parse, raws))
        results = model.score_messages(messages, explain)
        if corrections is None:
            return results
        return [corrections.apply(*each, model) for each in zip(results, raws, messages, strict=True)]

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
        version = file_version(self._wanted)
        if version != self._model_version:
            # A damaged file is read once, not for every message.
            try:
                self._load_model()
            except ModelError as error:
                self._model_version, self._model_problem = version, str(error)
        if self._model_problem:
            raise ModelError(self._model_problem)

    def _load_model(self) -> None:
        version = file_version(self._wanted)
        self.model, self.path = Model.load(self._wanted), self._wanted
        self._model_version, self._model_problem = version, None

    def _refresh_corrections(self) -> None:
        if self._home is None:
            return
        version = file_version(self._home.corrections)
        if version != self._corrections_version:
            from spamfilter.store import corrections_file

            records, features_version = corrections_file.read(self._home)
            if len(records):
                from spamfilter.service.corrections import Corrections

                self._corrections = Corrections(records, features_version)
            else:
                self._corrections = None
            self._corrections_version = version
