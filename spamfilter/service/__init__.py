"""The active model, what to do with a verdict, learning, retraining, delivery and IMAP."""
