"""From a message and its envelope to a decision. Reads plain files, never the database."""
