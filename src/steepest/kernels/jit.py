"""How functions here are compiled, and kept on disk so that later processes compile nothing."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import pickle
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.extending import overload, overload_method, register_jitable

from steepest.kernels import elementary
from steepest.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets them vectorise; the other fast-math flags would hide NaN.
# Kernels allocate nothing, so reference counting (_nrt) is off.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
INLINED = OPTIONS | {"forceinline": True}
IN_ORDER = INLINED | {"fastmath": {"contract"}}

NAMED_TUPLE = types.BaseNamedTuple

# Numba's cache notices changes only to a kernel's own file. So a kernel's name includes a digest
# of every file whose code may be compiled into it.
_PACKAGE = Path(__file__).parent.parent
_FILES = sorted([*_PACKAGE.glob("kernels/*.py"), *_PACKAGE.glob("families/*.py")])
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()[:10]


_IS_DISABLED = numba.config.DISABLE_JIT
_enabling = threading.RLock()


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Turn compiling on despite NUMBA_DISABLE_JIT, since kernels cannot run as plain Python."""
    with _enabling:
        before, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = before


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs on one thread, without the GIL."""
    function.__qualname__ += f"_{_DIGEST}"
    with _compiling():
        compiled = numba.njit(nogil=True, **OPTIONS)(function)
        uncached = numba.njit(nogil=True, **OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder can be written to
        compiled.enable_caching()

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except (EOFError, pickle.UnpicklingError, OSError):  # a truncated cache, or a full disk
            with contextlib.suppress(OSError):
                compiled.recompile()  # empties the cache, for the next process to fill
            compiled = uncached
            return compiled(*arguments)

    return cast(Function, _compiling()(call) if _IS_DISABLED else call)


def helper(function: Function) -> Function:
    """Make a function callable from kernels."""
    return cast(Function, register_jitable(**INLINED)(function))


def register_elementary() -> None:
    """Tell Numba about the functions marked in `elementary` since the last call."""
    while elementary.to_register:
        function, scalar_form = elementary.to_register.pop()
        chooser = functools.wraps(scalar_form)(lambda *_, form=scalar_form: form)
        overload(function, jit_options=INLINED, strict=False)(chooser)
    while elementary.methods_to_register:
        _expose_method(*elementary.methods_to_register.pop())


def expose(*classes: type) -> None:
    """Make the methods of these NamedTuples callable from kernels.

    The tuple's class then picks the code at compile time, so one kernel serves every loss and
    storage. Unlike a jitclass or a function passed as an argument, this can be cached.
    """
    methods = {
        name: member
        for owner in classes
        for name, member in vars(owner).items()
        if callable(member) and not name.startswith("_")
    }
    for name, example in methods.items():
        _expose_method(name, example)


def _expose_method(name: str, example: Callable[..., Any]) -> None:
    def choose(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, name, None)

    overload_method(NAMED_TUPLE, name, jit_options=INLINED, strict=False)(
        functools.wraps(example)(choose)
    )


class _Announcer(event.Listener):
    def on_start(self, event: Any) -> None:
        announce("compile", "Compiling for this processor; later runs will not need to.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
