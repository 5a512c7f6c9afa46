"""What the estimators are made of: a corpus, folds, scales, weights and thresholds."""
