"""Prometheus metrics, counted in memory that the workers share, so that no file can stop mail."""

import mmap
import os
from bisect import bisect_left
from typing import Any

import numpy as np

from spamfilter.labels import Label, Verdict

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_VIAS = (
    "http", "rspamd", "spamd", "milter", "stalwart", "mailgun", "sendgrid", "postmark", "ses",
    "page", "history",
)  # fmt: skip
_BUCKETS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5)
_COUNTERS = {
    "verdicts": ("Messages scored.", [f'verdict="{each}",via="{via}"' for via in _VIAS for each in Verdict]),
    "corrections": (
        "Corrections taken.",
        [f'label="{each}",via="{via}"' for via in _VIAS for each in (*Label, "forget")],
    ),
    "faults": ("Requests that failed on our side.", [f'via="{via}"' for via in _VIAS]),
}
_PLACES = {
    labels: place for place, labels in enumerate(each for _, all_ in _COUNTERS.values() for each in all_)
}
_SECONDS = len(_PLACES)  # their sum, and then a count for each bucket
_WIDTH, _ROWS = _SECONDS + len(_BUCKETS) + 2, 512
SIZE = _WIDTH * _ROWS * 8


class Metrics:
    """Each process adds to the row of its id, so none needs a lock. `memory` has SIZE bytes."""

    def __init__(self, memory: Any = None) -> None:
        self._cells = memoryview(_unshared() if memory is None else memory).cast("B").cast("d")

    def verdict(self, via: str, verdict: str, seconds: float) -> None:
        self._add(_PLACES[f'verdict="{verdict}",via="{via}"'])
        self._add(_SECONDS, seconds)
        self._add(_SECONDS + 1 + bisect_left(_BUCKETS, seconds))

    def correction(self, via: str, label: str) -> None:
        self._add(_PLACES[f'label="{label}",via="{via}"'])

    def fault(self, via: str) -> None:
        self._add(_PLACES[f'via="{via}"'])

    def scored(self) -> tuple[float, float]:
        """How many messages this process has scored, and how many all have."""
        counts = self._table()[:, _SECONDS + 1 :]
        return float(counts[os.getpid() % _ROWS].sum()), float(counts.sum())

    def exposition(self) -> str:
        totals, lines = self._table().sum(axis=0), []
        for name, (meaning, series) in _COUNTERS.items():
            name = f"spamfilter_{name}_total"
            lines += [f"# HELP {name} {meaning}", f"# TYPE {name} counter"]
            lines += [
                f"{name}{{{labels}}} {count}" for labels in series if (count := totals[_PLACES[labels]])
            ]
        name, counts = "spamfilter_scoring_seconds", totals[_SECONDS + 1 :].cumsum()
        lines += [f"# HELP {name} Time taken to score a message.", f"# TYPE {name} histogram"]
        lines += [
            f'{name}_bucket{{le="{most}"}} {n}' for most, n in zip((*_BUCKETS, "+Inf"), counts, strict=True)
        ]
        return "\n".join([*lines, f"{name}_count {counts[-1]}", f"{name}_sum {totals[_SECONDS]}", ""])

    def _table(self) -> np.ndarray:
        return np.asarray(self._cells).reshape(_ROWS, _WIDTH)

    def _add(self, place: int, amount: float = 1) -> None:
        self._cells[os.getpid() % _ROWS * _WIDTH + place] += amount


def _unshared() -> mmap.mmap:
    """Under another WSGI server, whose workers can share only a file."""
    if not (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")):
        return mmap.mmap(-1, SIZE)
    with open(os.path.join(folder, "spamfilter.metrics"), "a+b") as file:
        os.posix_fallocate(file.fileno(), 0, SIZE)  # writing to a hole on a full disk would kill the process
        return mmap.mmap(file.fileno(), SIZE)
