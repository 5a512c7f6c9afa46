"""Files, mailboxes, archives, tables and IMAP, as streams of raw mail."""
