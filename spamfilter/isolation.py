"""Running a library on a stranger's file, so that a crash, a loop or a bomb costs only that file."""

import os
import resource
import signal
from collections.abc import Callable

_MORE_MEMORY = 150 << 20
_LONGEST_WAIT_SECONDS = 5


def isolated(work: Callable[[], bytes], cpu_seconds: float) -> bytes | None:
    """What `work` returns in a forked child, or None if it fails or needs too much. Import beforehand."""
    reading, writing = os.pipe()
    with open(reading, "rb") as answer, open(writing, "wb") as ours:
        if not (child := os.fork()):
            try:
                _limit(cpu_seconds)
                ours.write(work())
                ours.flush()
                os._exit(0)
            finally:
                os._exit(1)
        ours.close()
        output = answer.read()
    return None if os.waitpid(child, 0)[1] else output


def _limit(cpu_seconds: float) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with open("/proc/self/statm") as sizes:
        memory = int(sizes.read().split()[0]) * resource.getpagesize() + _MORE_MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Processor time, so that a busy machine reads the same mail as an idle one.
    for number, timer, seconds in (
        (signal.SIGPROF, signal.ITIMER_PROF, cpu_seconds),
        (signal.SIGALRM, signal.ITIMER_REAL, _LONGEST_WAIT_SECONDS),
    ):
        signal.signal(number, signal.SIG_DFL)
        signal.setitimer(timer, seconds)
