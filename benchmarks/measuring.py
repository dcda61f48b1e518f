"""Times a contender in a process of its own, so that one that is too slow can be stopped."""

import ctypes
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

ACCURATE = 1e-6
TOLERANCES = [10.0**-k for k in (1, 2, 3, 4, 5, 6, 7, 8, 10)]


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    gap: float | None  # of the objective from the optimum, where the work is to reach it
    megabytes: float


def _resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def once(work):
    """The seconds, the result, and the peak memory beyond what was already held."""
    ctypes.CDLL(None).malloc_trim(0)  # or what a warm-up freed would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets Linux's record of the peak
    held, start = _resident("VmRSS"), time.perf_counter()
    result = work()
    return time.perf_counter() - start, result, _resident("VmHWM") - held


def median_seconds(work, first=0.0):
    runs = 3 if first > 0.5 else 7 if first > 0.02 else 101
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def side_by_side(*works, runs=5):
    """Return each one's median seconds after a warm-up. They take turns, to share slow spells."""
    times = [[] for _ in works]
    for _ in range(runs + 1):
        for work, own in zip(works, times):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def python_command(*words, **settings):
    """Return a call of Python. It may keep its compiled modules, as after any ordinary install."""
    settings = os.environ | settings | {"PYTHONDONTWRITEBYTECODE": ""}
    line = [sys.executable, *map(str, words)]
    return partial(subprocess.run, line, check=True, capture_output=True, env=settings)


def reading_seconds(X):
    """Return the time that one thread takes merely to read every stored value once."""
    if hasattr(X, "iloc"):
        columns = (column for _, column in X.items())
        arrays = [np.asarray(c.cat.codes if c.dtype == "category" else c) for c in columns]
    else:
        arrays = [X.data, X.indices] if sparse.issparse(X) else [X]
    return side_by_side(lambda: [array.max() for array in arrays])[0]


def _search(contender, threads, X, y, gap_of, best, pipe):
    """Tightens the tolerance until the result is accurate. Each message shows that it is alive."""
    warnings.simplefilter("ignore")
    with threadpool_limits(threads):
        for tol in TOLERANCES if contender.tunable else [None]:

            def work(tol=tol):
                return contender.fit(X, y, tol, threads)

            if contender.compiles:
                work()
            pipe.send("started")
            seconds, model, megabytes = once(work)
            pipe.send("finished")
            gap = gap_of(model) if gap_of else None
            if gap is None or gap <= ACCURATE or contender.compiles:
                if seconds < 1.3 * best + 0.1:
                    seconds = median_seconds(work, seconds)
                name = contender.name + (f", tol {tol:g}" if tol else "")
                pipe.send(
                    Timing(
                        f"{name}, {threads} thread{'s' * (threads > 1)}", seconds, gap, megabytes
                    )
                )
                return


def timed(contender, threads, X, y, gap_of, best):
    """None if it fails, never gets accurate, or is clearly slower than the `best` so far."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_search, args=(contender, threads, X, y, gap_of, best, theirs))
    child.start()
    theirs.close()
    message = None
    try:
        while not isinstance(message, Timing):
            if not ours.poll(1.3 * best + 0.15 if message == "started" else 600):
                return None
            message = ours.recv()
        return message
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()
