"""Numba kernels: compiled once an install, and free of the GIL so that threads run them side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILING = "Compiling the image kernels for this installation. Later runs reuse them."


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
    options = {"nogil": True, "no_cfunc_wrapper": True, **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Nowhere is writable, as in some containers: compile in each process instead.
        return numba.njit(**options)(function)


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
