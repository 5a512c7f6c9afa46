"""Prometheus metrics. With PROMETHEUS_MULTIPROC_DIR set, as `serve` does, they are summed over workers."""

import functools
import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_registry = CollectorRegistry()
_verdicts = Counter("spamfilter_verdicts", "Messages scored.", ["via", "verdict"], registry=_registry)
_seconds = Histogram(
    "spamfilter_scoring_seconds",
    "Time taken to score a message.",
    buckets=(0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5),
    registry=_registry,
)
corrections = Counter("spamfilter_corrections", "Corrections taken.", ["via", "label"], registry=_registry)
faults = Counter("spamfilter_faults", "Requests that failed on our side.", ["via"], registry=_registry)


def count_verdict(via: str, verdict: str, seconds: float) -> None:
    _verdict_counter(via, verdict).inc()
    _seconds.observe(seconds)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(_registry)
    summed = CollectorRegistry()
    multiprocess.MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
    return generate_latest(summed)


@functools.cache
def _verdict_counter(via: str, verdict: str) -> Counter:
    return _verdicts.labels(via, verdict)
