"""The child process in which a server refits. Its argument is the home, and it prints what happened."""

import os
import sys

from spamfilter.config import load_config
from spamfilter.errors import SpamFilterError

_NICENESS = 10

if __name__ == "__main__":
    os.nice(_NICENESS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from spamfilter.home.database import Database
    from spamfilter.home.retraining import refit

    try:
        if outcome := refit(Database(load_config(home=sys.argv[1]))):
            print(outcome)
    except (SpamFilterError, OSError) as error:
        print(f"the refit failed: {error}")
        sys.exit(1)
