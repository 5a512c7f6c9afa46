"""The database of labels, rules, verdicts and models, and everything that changes it."""
