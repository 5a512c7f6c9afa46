"""Platt scaling: a logistic curve from held-out margins to the probability of spam."""

import numpy as np

from spamfilter.scoring.tuning import Calibration, HeldOut


def calibrate(held_out: HeldOut) -> Calibration:
    from sklearn.linear_model import LogisticRegression

    margins, is_spam, _ = held_out
    # Platt's softened labels keep the curve finite when the classes do not overlap.
    wanted = np.where(is_spam, (is_spam.sum() + 1) / (is_spam.sum() + 2), 1 / ((~is_spam).sum() + 2))
    centre, spread = margins.mean(), margins.std() or 1.0
    twice, labels = np.tile((margins - centre) / spread, 2)[:, None], np.repeat([1, 0], len(margins))
    curve = LogisticRegression(C=1e6, tol=1e-8).fit(twice, labels, np.r_[wanted, 1 - wanted])
    slope = max(curve.coef_[0, 0], 0.0) / spread
    return Calibration(float(slope), float(curve.intercept_[0] - slope * centre))
