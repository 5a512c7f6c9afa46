"""Platt scaling: a logistic curve from held-out margins to the probability of spam."""

import numpy as np

from spamfilter.scoring.model import Calibration, HeldOut

_STEPS = 60


def calibrate(held_out: HeldOut) -> Calibration:
    spam, ham = held_out.is_spam.sum(), (~held_out.is_spam).sum()
    # Platt's softened labels keep the curve finite when the classes do not overlap.
    wanted = np.where(held_out.is_spam, (spam + 1) / (spam + 2), 1 / (ham + 2))
    centre, spread = held_out.margins.mean(), held_out.margins.std() or 1.0
    inputs = np.column_stack([(held_out.margins - centre) / spread, np.ones(len(wanted))])
    line = np.zeros(2)
    for _ in range(_STEPS):
        predicted = 0.5 + 0.5 * np.tanh(inputs @ line / 2)
        curvature = inputs.T * (predicted * (1 - predicted)) @ inputs + 1e-6 * np.eye(2)
        step = np.linalg.solve(curvature, inputs.T @ (wanted - predicted))
        line += step / max(1.0, float(np.abs(step).max()) / 2)  # Newton's method, in bounded steps
    slope = max(line[0], 0.0) / spread
    return Calibration(float(slope), float(line[1] - slope * centre))
