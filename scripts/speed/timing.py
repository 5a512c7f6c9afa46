"""Timing whole commands, and printing the rows of the table."""

import re
import statistics
import subprocess
import time
from pathlib import Path


def seconds(*command: object, stdin: Path | None = None, runs: int = 1, allowed: int = 0) -> float:
    """The median time of the whole command."""
    times = []
    for _ in range(runs):
        with open(stdin or "/dev/null", "rb") as file:
            start = time.perf_counter()
            done = subprocess.run(
                list(map(str, command)), stdin=file, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
            times.append(time.perf_counter() - start)
        if not 0 <= done.returncode <= allowed:
            raise SystemExit(f"{command}: {done.stderr.decode()}")
    return statistics.median(times)


def row(work: str, ours: str, theirs: str = "", ratio: float | None = None) -> None:
    print(f"| {work} | {ours} | {theirs} | {f'{ratio:.2f}' if ratio else ''} |", flush=True)


def started(*command: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)


def time_and_memory(process: subprocess.Popen) -> tuple[float, float]:
    """The peak is that of the command and its workers together, with shared pages counted once."""
    start, peak = time.perf_counter(), 0
    while process.poll() is None:
        family = subprocess.run(
            ["pgrep", "-P", str(process.pid)], capture_output=True, text=True
        ).stdout.split()
        files = [f"/proc/{pid}/smaps_rollup" for pid in (process.pid, *family)]
        usage = subprocess.run(["cat", *files], capture_output=True, text=True).stdout
        peak = max(peak, sum(map(int, re.findall(r"^Pss: +(\d+)", usage, re.MULTILINE))))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"{process.args} failed")
    return time.perf_counter() - start, peak / 1024
