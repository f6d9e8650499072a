"""Numba kernels: compiled once an install, and free of the GIL so that threads run them side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILING = "Compiling the image kernels for this installation. Later runs reuse them."

# Some of Numba's private names make compiling and loading quicker. They are used only on the versions that they were
# tested with. Any other version gets the public interface alone, which gives the same results a little later.
_IS_TESTED_NUMBA = (0, 61) <= numba.version_info.short <= (0, 68)
_USUAL: dict[str, Any] = {"nogil": True} | ({"no_cfunc_wrapper": True} if _IS_TESTED_NUMBA else {})
# Each kind of array that a kernel allocates is another function to compile, and counting references adds more code.
_LEAN: dict[str, Any] = {"error_model": "numpy"} | ({"_nrt": False} if _IS_TESTED_NUMBA else {})
_INNER: dict[str, Any] = {"no_cpython_wrapper": True} if _IS_TESTED_NUMBA else {}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function on its first call and keep the machine code. `options` go to `numba.njit`.

    Numba keeps the code in `$NUMBA_CACHE_DIR`, else beside the source, else (a read-only install) in the user's cache
    folder. It notices changes to the kernel's own file only, so a kernel must not use another file's kernels or
    constants.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    options = _USUAL | options
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Nowhere is writable, as in some containers: compile in each process instead.
        return numba.njit(**options)(function)
    if _IS_TESTED_NUMBA and dispatcher is not function:  # NUMBA_DISABLE_JIT leaves the function as it is.
        _load_without_compiler(dispatcher._cache)
    return dispatcher


def loop(**options: Any) -> Callable[[Function], Function]:
    """A `kernel` that is quick to compile: its caller passes it every array, and it divides by zero as NumPy does."""
    return kernel(**_LEAN, **options)


def subroutine(**options: Any) -> Callable[[Function], Function]:
    """A `loop` that only other loops may call. Its machine code is kept inside theirs."""
    return numba.njit(**_INNER | _USUAL | _LEAN | options)


def _load_without_compiler(cache: Any) -> None:
    """Numba's `cache` first loads the whole compiler, and SciPy with it, though machine code needs only its runtime.

    That would be a quarter of a short command's time.
    """
    from numba.core.runtime import rtsys

    def load_overload(signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, target_context)

    cache.load_overload = load_overload


@contextmanager
def on_compile(notify: Callable[[str], None]) -> Iterator[None]:
    """Call `notify` with a message for the user, once, if this process has to compile a kernel inside the block."""
    with event.install_listener("numba:compile", _FirstCompilation(notify)):
        yield


class _FirstCompilation(event.Listener):
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._pending = [notify]

    def on_start(self, event: event.Event) -> None:
        if self._pending:  # Numba holds its compiler lock here, so threads cannot race.
            self._pending.pop()(COMPILING)

    def on_end(self, event: event.Event) -> None:
        pass
