"""Learning from an IMAP account, and sorting it."""
