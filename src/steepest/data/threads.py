"""The thread pool that blocks are worked on in."""

from __future__ import annotations

import contextvars
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import numpy as np
import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import LibController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_busy_cores = contextvars.ContextVar("busy_cores", default=0)


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads to use. None and −1 mean every core, −2 all but one, and so on."""
    known = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if known else os.cpu_count() or 1
    if n_jobs is None:
        return cores
    return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="steepest")


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Map in parallel, with few results held at once."""
    threads -= _busy_cores.get()
    if threads <= 1:
        yield from map(function, items)
        return
    handling = np.geterr()  # NumPy keeps this for each thread

    def work(item: Item) -> Result:
        _busy_cores.set(1 << 20)  # so that a map inside this one does not wait for the same pool
        with np.errstate(**handling), _one_thread(_blas(per_thread=True)):
            return function(item)

    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(_pool(threads).submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def in_background(function: Callable[[], Result]) -> Future[Result]:
    """Run `function` on a thread of its own, since the work may wait for a pool.

    It leaves the caller a core.
    """
    executor = ThreadPoolExecutor(1)
    context = contextvars.copy_context()
    context.run(_busy_cores.set, 1)
    future = executor.submit(context.run, function)
    executor.shutdown(wait=False)
    return future


class _BlasLimit:
    """This counts the fits in progress, so that the last one out restores BLAS's threads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.restore = ExitStack()


_limit = _BlasLimit()


@functools.cache
def _blas(per_thread: bool) -> list[LibController]:
    """Return the BLAS libraries whose limit is per thread, or else those whose limit is not.

    MKL and OpenMP keep a limit for each thread. The others keep one for the whole process.
    """
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    is_local = [
        library.internal_api == "mkl" or library.info().get("threading_layer") == "openmp"
        for library in libraries
    ]
    return [library for library, local in zip(libraries, is_local) if local == per_thread]


@contextmanager
def _one_thread(libraries: list[LibController]) -> Iterator[None]:
    """Keep these libraries on one thread for a while.

    It undoes only its own change, since other code may set and lift limits in the meantime.
    """
    changed = [(library, count) for library in libraries if (count := library.num_threads) != 1]
    for library, _ in changed:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in changed:
            if library.num_threads == 1:
                _hand_over(library)
                library.set_num_threads(count)
                _hand_over(library)


def _hand_over(library: LibController) -> None:
    """Let any thread set this library's limit.

    Recent threadpoolctl ignores every thread but the first that limited OpenBLAS, until told.
    """
    if release := getattr(library, "clear_controlling_thread", None):
        release(force=True)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: ours are the parallel ones, and its count would change the bits."""
    limit = _limit
    with limit.lock:
        if limit.users == 0:
            limit.restore.enter_context(_one_thread(_blas(per_thread=False)))
        limit.users += 1
    try:
        with _one_thread(_blas(per_thread=True)):
            yield
    finally:
        with limit.lock:
            limit.users -= 1
            if limit.users == 0:
                limit.restore.close()


@contextmanager
def computing() -> Iterator[None]:
    """Keep BLAS on one thread, and silence NumPy's floating-point warnings.

    Overflow is looked for in the results and named, so NumPy need not warn of it.
    """
    with serial_blas(), np.errstate(all="ignore"):
        yield


def _forget_threads() -> None:
    global _limit
    _limit.restore.close()  # the fit that set the limit goes on only in the parent
    _limit = _BlasLimit()
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):  # a child inherits the pool and the lock, but not the threads
    os.register_at_fork(after_in_child=_forget_threads)
