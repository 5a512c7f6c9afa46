"""Running a model over labelled mail. Of the messages' bytes, only the worst errors' are kept."""

import heapq
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import SourceError
from spamfilter.labels import Label, Verdict
from spamfilter.mail.identity import id_of, unwrapped
from spamfilter.mail.parse import parse
from spamfilter.model.model import Model
from spamfilter.model.result import Result
from spamfilter.parallel import batches, map_in_order
from spamfilter.sources.item import Mail
from spamfilter.training.measures import Measures, is_doubted

WORST_OF_EACH_LABEL = 10
_SUBJECT_LENGTH = 200


class Mistake(NamedTuple):
    """A message whose verdict is not its label. Without a subject, the start of its text stands in."""

    source: str
    subject: str
    label: Label
    result: Result

    @property
    def badness(self) -> float:
        return self.result.margin if self.label is Label.HAM else -self.result.margin

    def to_json(self) -> dict[str, object]:
        return {**self.result.to_json(self.source), "label": self.label, "subject": self.subject}


class Evaluation(NamedTuple):
    """Each list of mistakes has the ham first, and the worst first."""

    model: Model
    margins: NDArray[np.float64]
    is_spam: NDArray[np.bool_]
    measures: Measures
    fitted_on: int
    tuned_on: int
    copies: int
    lost_ham: list[Mistake]
    missed_spam: list[Mistake]
    likely_mislabelled: list[Mistake]
    worst_errors: list[Mistake]
    skipped: Mapping[str, Sequence[str]] = {}  # the files and rows that were left out, by reason
    unreadable: Sequence[str] = ()

    def cautions(self) -> list[str]:
        """Why the figures may mislead."""
        of_all = f"of these {len(self.margins):,} messages"
        cautions = []
        if self.fitted_on:
            cautions.append(
                f"The model was fitted on {self.fitted_on:,} {of_all}, and does better on those "
                "than it would on new mail."
            )
        if self.tuned_on:
            cautions.append(f"Its thresholds were tuned on {self.tuned_on:,} {of_all}, which flatters them.")
        if self.copies:
            cautions.append(f"Copies make up {self.copies:,} {of_all}. Each copy is counted.")
        if left_out := sum(map(len, self.skipped.values())) + len(self.unreadable):
            cautions.append(f"Skipped or unreadable, and so in no figure: {left_out:,}.")
        for label, count in ((Label.HAM, self.measures.ham), (Label.SPAM, self.measures.spam)):
            if not count:
                cautions.append(f"There is no {label} here, so the measures that need some are n/a.")
        return cautions

    def to_json(self) -> dict[str, object]:
        return {
            "model": self.model.id,
            **self.measures.to_json(),
            "fitted_on": self.fitted_on,
            "tuned_on": self.tuned_on,
            "copies": self.copies,
            "skipped": self.skipped,
            "unreadable": self.unreadable,
            "cautions": self.cautions(),
            "lost_ham": [mistake.to_json() for mistake in self.lost_ham],
            "missed_spam": [mistake.to_json() for mistake in self.missed_spam],
            "likely_mislabelled": [mistake.to_json() for mistake in self.likely_mislabelled],
            "worst_errors": [mistake.to_json() for mistake in self.worst_errors],
        }


class _Scored(NamedTuple):
    id: int
    margin: float
    is_spam: bool
    verdict: Verdict
    mistake: Mistake | None = None
    raw: bytes = b""


def evaluate(model: Model, mails: Iterable[Mail], jobs: int | None = None) -> Evaluation:
    ids, margins, labels = array("Q"), array("d"), array("b")
    verdicts, lost, missed, doubted = [], [], [], []
    worst: dict[Label, list[tuple[float, int, Mistake, bytes]]] = {label: [] for label in Label}
    groups = batches(mails, lambda mail: len(mail.raw))
    scored_batches = map_in_order(lambda group: [_score(model, mail) for mail in group], groups, jobs)
    for scored in chain.from_iterable(scored_batches):
        ids.append(scored.id)
        margins.append(scored.margin)
        labels.append(scored.is_spam)
        verdicts.append(scored.verdict)
        if (mistake := scored.mistake) is None:
            continue
        if mistake.result.verdict is Verdict.SPAM:
            lost.append(mistake)
        elif scored.is_spam:
            missed.append(mistake)
        if is_doubted(mistake.result.probability, scored.is_spam):
            doubted.append(mistake)
        heap = worst[mistake.label]
        push = heapq.heappush if len(heap) < WORST_OF_EACH_LABEL else heapq.heappushpop
        push(heap, (mistake.badness, -len(ids), mistake, scored.raw))
    if not ids:
        raise SourceError("there is no labelled mail to measure the model on")

    all_margins, is_spam = np.array(margins), np.array(labels, bool)
    fitted = np.isin(ids, model.fitted_on)
    explained = [
        mistake._replace(result=model.score(raw, explain=True))
        for heap in worst.values()
        for _, _, mistake, raw in heap
    ]
    return Evaluation(
        model=model,
        margins=all_margins,
        is_spam=is_spam,
        measures=Measures(model, all_margins, is_spam, verdicts),
        fitted_on=int(fitted.sum()),
        tuned_on=int((np.isin(ids, model.held_out.ids) & ~fitted).sum()),
        copies=len(ids) - len(np.unique(ids)),
        lost_ham=_worst_first(lost),
        missed_spam=_worst_first(missed),
        likely_mislabelled=_worst_first(doubted),
        worst_errors=_worst_first(explained),
    )


def _score(model: Model, mail: Mail) -> _Scored:
    mail = mail._replace(raw=unwrapped(mail.raw))
    assert mail.label is not None
    result = model.score_messages([message := parse(mail.raw)])[0]
    scored = _Scored(id_of(mail.raw), result.margin, mail.label is Label.SPAM, result.verdict)
    if result.verdict.value == mail.label.value:
        return scored
    subject = " ".join((message.subject or message.text)[:_SUBJECT_LENGTH].split())
    mistake = Mistake(mail.source, subject, mail.label, result)
    return scored._replace(mistake=mistake, raw=mail.raw)


def _worst_first(mistakes: list[Mistake]) -> list[Mistake]:
    return sorted(mistakes, key=lambda mistake: (mistake.label is Label.SPAM, -mistake.badness))
