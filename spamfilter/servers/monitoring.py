"""What the service tells of itself: its log on standard error, and its Prometheus metrics."""

import contextlib
import json
import mmap
import os
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from spamfilter.labels import Label, Verdict

_LONGEST_VALUE = 300

_VIAS = (
    "http", "rspamd", "spamd", "milter", "stalwart", "mailgun", "sendgrid", "postmark", "ses",
    "page", "history",
)  # fmt: skip
_BUCKETS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5)
_COUNTERS: dict[str, tuple[str, dict[str, Iterable[str]]]] = {
    "verdicts": ("Messages scored.", {"via": _VIAS, "verdict": Verdict}),
    "corrections": ("Corrections taken.", {"via": _VIAS, "label": (*Label, "forget")}),
    "faults": ("Requests that failed on our side.", {"via": _VIAS}),
}
_SERIES = [(name, *each) for name, (_, labels) in _COUNTERS.items() for each in product(*labels.values())]
_PLACES = {series: place for place, series in enumerate(_SERIES)}
_SECONDS = len(_PLACES)  # their sum, and then a count for each bucket
_WIDTH, _ROWS = _SECONDS + len(_BUCKETS) + 2, 512
METRICS_BYTES = _WIDTH * _ROWS * 8


def log(event: str, **fields: object) -> None:
    """Values are quoted where needed, so that none can forge a line or a field."""
    pairs = "".join([f" {key}={_quoted(str(value))}" for key, value in fields.items() if value is not None])
    line = f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {event}{pairs}\n"
    # One write keeps the lines of several workers apart. A full disk must not stop mail.
    with contextlib.suppress(OSError):
        os.write(2, line.encode())


def _quoted(value: str) -> str:
    value = value[:_LONGEST_VALUE]
    is_plain = value.isprintable() and " " not in value and '"' not in value
    return value if is_plain else json.dumps(value)


class Metrics:
    """In memory that the workers share. Each process adds to the row of its id, so none needs a lock."""

    def __init__(self, memory: Any = None) -> None:
        self._cells = memoryview(_unshared() if memory is None else memory).cast("B").cast("d")

    def verdict(self, via: str, verdict: str, seconds: float) -> None:
        self._add(_PLACES["verdicts", via, verdict])
        self._add(_SECONDS, seconds)
        self._add(_SECONDS + 1 + bisect_left(_BUCKETS, seconds))

    def correction(self, via: str, label: str) -> None:
        self._add(_PLACES["corrections", via, label])

    def fault(self, via: str) -> None:
        self._add(_PLACES["faults", via])

    def scored(self) -> tuple[float, float]:
        """How many messages this process has scored, and how many all have."""
        counts = self._table()[:, _SECONDS + 1 :]
        return float(counts[os.getpid() % _ROWS].sum()), float(counts.sum())

    def collect(self) -> Iterator[Any]:
        """For prometheus_client, whose own way of sharing counters writes a file for each."""
        from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

        totals = self._table().sum(axis=0)
        for name, (meaning, labels) in _COUNTERS.items():
            counter = CounterMetricFamily(f"spamfilter_{name}", meaning, labels=list(labels))
            for values in product(*labels.values()):
                if count := totals[_PLACES[name, *values]]:
                    counter.add_metric(values, count)
            yield counter
        buckets = list(zip(map(str, (*_BUCKETS, "+Inf")), totals[_SECONDS + 1 :].cumsum(), strict=True))
        meaning = "Time taken to score a message."
        yield HistogramMetricFamily("spamfilter_scoring_seconds", meaning, buckets, totals[_SECONDS])

    def _table(self) -> np.ndarray:
        return np.asarray(self._cells).reshape(_ROWS, _WIDTH)

    def _add(self, place: int, amount: float = 1) -> None:
        self._cells[os.getpid() % _ROWS * _WIDTH + place] += amount


def _unshared() -> mmap.mmap:
    """Under another WSGI server, whose workers can share only a file."""
    if not (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")):
        return mmap.mmap(-1, METRICS_BYTES)
    with open(os.path.join(folder, "spamfilter.metrics"), "a+b") as file:
        os.posix_fallocate(
            file.fileno(), 0, METRICS_BYTES
        )  # writing to a hole on a full disk would kill the process
        return mmap.mmap(file.fileno(), METRICS_BYTES)
