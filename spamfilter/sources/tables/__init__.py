"""CSV, TSV, JSON Lines and xlsx files as mail. Imported only when a table is met, as it needs pandas."""
