"""From a message and its envelope to a decision. Reads plain files, never the database."""

import numpy  # noqa: F401  (2 ms quicker from here than from the bottom of a chain of imports)
