"""What to expect of a model, in figures and in plain words."""

import math
from typing import NamedTuple

import numpy as np

from spamfilter.model.model import Model
from spamfilter.training.threshold import ham_to_prove, spam_share, upper_bound

_HARDLY_ANY = 0.05


class Forecast:
    """Measured on the held-out mail that the thresholds rest on. Rates are shares of one class."""

    def __init__(self, model: Model) -> None:
        (margins, is_spam, ids), target, worth = model.held_out, model.settings.target, model.independent_ham
        doubted = np.isin(ids, model.doubted) & ~is_spam
        flagged = (margins > model.thresholds.spam) & ~np.isin(ids, model.in_other_scripts)
        unsure = (margins > model.thresholds.unsure) & ~flagged
        is_ham = ~is_spam & ~doubted
        self.ham, self.spam, self.ham_lost = (int(n.sum()) for n in (is_ham, is_spam, flagged & is_ham))
        self.doubted_lost = int((flagged & doubted).sum())
        # A doubt may be wrong, so the bound that is stated counts that mail as ham.
        self.ham_loss_bound, self.bound_if_doubts_hold = (
            upper_bound(math.ceil((self.ham_lost + more) * worth / (self.ham + more)), worth)
            for more in (self.doubted_lost, 0)
        )
        self.ham_unsure, self.spam_unsure = float(unsure[is_ham].mean()), float(unsure[is_spam].mean())
        self.spam_caught, self.spam_share = float(flagged[is_spam].mean()), spam_share(model.held_out, target)
        right, wrong = self.spam_share * self.spam_caught, (1 - self.spam_share) * self.ham_lost / self.ham
        self.precision = right / (right + wrong) if right + wrong else None
        self.target_proved = self.ham_loss_bound <= target.max_ham_loss
        self.more_ham_needed = max(ham_to_prove(target.max_ham_loss) - worth, 0)


class Summary(NamedTuple):
    text: str
    catches_too_little: bool

    @classmethod
    def of(cls, model: Model) -> "Summary":
        """As far as the model alone can say."""
        if model.is_starter:
            return cls("The starter is scoring. It has not seen your mail, and misses most spam.", False)
        margins, is_spam, _ = model.held_out
        caught = float(np.mean(margins[is_spam] > model.thresholds.spam))
        text = f"A model of your own is scoring, fitted on {len(model.fitted_on):,} messages."
        is_poor = caught < _HARDLY_ANY
        return cls(text + f" It can catch only {caught:.0%} of spam: check its labels." * is_poor, is_poor)


def short_percent(share: float) -> str:
    """Short, but never rounded to none or all."""
    if 0.99 < share < 1:
        return f"{100 - float(f'{100 - share * 100:.2g}'):.10g}%"
    return f"{share * 100:.2g}%" if share < 0.01 else f"{share:.1%}".replace(".0%", "%")


def describe(model: Model) -> list[str]:
    seen, target = Forecast(model), model.settings.target
    whose = "public and written mail, not yours" if model.is_starter else "mail that it was not fitted on"
    shares = (seen.ham_loss_bound, seen.spam_caught, seen.ham_unsure, seen.spam_unsure)
    bound, caught, ham_unsure, spam_unsure = map(short_percent, shares)
    lines = [
        f"What to expect, measured on {whose}:",
        f"  Ham lost:     {seen.ham_lost:,} of {seen.ham:,}; at most {bound} with 95% confidence",
        f"  Spam caught:  {caught} of {seen.spam:,}",
        f"  Unsure:       {ham_unsure} of ham and {spam_unsure} of spam; it stays in the inbox",
    ]
    if seen.precision is not None:
        precision, assumed = map(short_percent, (seen.precision, seen.spam_share))
        lines.append(f"  Precision:    {precision}, if {assumed} of mail is spam")
    if seen.doubted_lost:
        lines.append(
            f"The bound counts {seen.doubted_lost:,} more as lost, which are probably spam filed as ham. "
            f"If they are, it is {short_percent(seen.bound_if_doubts_hold)}."
        )
    if model.independent_ham < seen.ham:
        lines.append(
            f"This ham is so much alike that it counts as {model.independent_ham:,}. Add other kinds."
        )
    goal = f"The target of losing at most {short_percent(target.max_ham_loss)} of ham"
    if seen.target_proved:
        lines.append(f"{goal} is met.")
    elif seen.more_ham_needed:
        lines.append(f"{goal} cannot be proved yet: that takes {seen.more_ham_needed:,} more ham.")
    else:
        lines.append(f"{goal} is not proved, because some ham scores just like spam. Check its labels.")
    if not seen.spam_caught:
        lines.append("The target cannot be met while catching any spam: loosen it, or check the labels.")
    lines.append("The bound is approximate, and is for ham of the kinds that you gave.")
    return lines


def holding_up(model: Model, limit: int = 5) -> list[int]:
    """The held-out rows of the ham that score like spam, highest first. They set the threshold."""
    margins, is_spam, ids = model.held_out
    rows = np.flatnonzero(~is_spam & ~np.isin(ids, model.doubted) & (margins > model.thresholds.leaning))
    highest: list[int] = rows[np.argsort(-margins[rows], kind="stable")][:limit].tolist()
    return highest
