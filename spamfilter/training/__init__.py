"""Training a model with the estimators, and measuring and describing one."""
