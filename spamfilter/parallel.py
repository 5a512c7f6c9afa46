"""Spreading a stream of work over the cores, in order and in flat memory."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

_BATCH_ITEMS = 128
_BATCH_BYTES = 2**21
_HEAD_START = 32
_function: Callable[[Any], Any]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    try:
        for item in items:
            batch.append(item)
            size += size_of(item)
            if len(batch) >= _BATCH_ITEMS or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    except Exception:
        if batch:
            yield batch  # what was read before a fault still counts
        raise
    if batch:
        yield batch


def map_in_order(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    jobs: int | None = None,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[Output]:
    """Like `map`. Workers are forked, so they inherit `function`; a few items are not worth forking for.

    If there are workers, this process does `meanwhile` once it has given them enough to get on with.
    """
    jobs = jobs or core_count()
    stream = iter(items)
    first = list(islice(stream, 3 if jobs > 1 else 0))
    if len(first) < 3:
        yield from map(function, chain(first, stream))
        return
    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    pending: deque[Future[Output]] = deque()
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _adopt, (function,)) as pool:
        try:
            stream = chain(first, stream)
            if meanwhile:
                pending.extend(pool.submit(_call, item) for item in islice(stream, _HEAD_START))
                meanwhile()
            for item in stream:
                pending.append(pool.submit(_call, item))
                if len(pending) > 2 * jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _adopt(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports an interrupt, once
    threading.Thread(target=_die_with_parent, daemon=True).start()
    if threads := sys.modules.get("threadpoolctl"):
        threads.threadpool_limits(1, "openmp")  # a forked OpenMP waits for ever for its parent's threads


def _die_with_parent() -> None:
    """An orphan would wait for work for ever, and hold its parent's locks."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _call(item: Any) -> Any:
    return _function(item)
