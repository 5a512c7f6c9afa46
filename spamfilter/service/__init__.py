"""The active model, what to do with a verdict, learning and retraining."""
