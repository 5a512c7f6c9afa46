"""Classifiers, folds, calibration, thresholds, metrics and reports."""
