"""The decorators that turn an array function into a cached Numba kernel."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.experimental import structref
from numba.extending import register_jitable
from numpy.typing import NDArray

from goei._support import cache

Array = NDArray[Any]
Generator = np.random.Generator
Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    # No fast math. Each caller holds its own copy of a kernel, which the compiler would be free to round in
    # its own way, and which copy runs depends on whether a process compiled them or loaded them.
    with cache.folder_for(function) as writable:
        return cast(Function, numba.njit(cache=writable, error_model="numpy", **options)(function))


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code for later runs."""
    return _compile(function, _nrt=True)  # Or it would inherit the option from a `lean` caller.


def lean(function: Function) -> Function:
    """Compile a kernel that makes no arrays, and so need not count references: for steps on every trial."""
    # `_nrt` is the one option here that Numba does not document, and the reason for the cap on its version.
    # Without it, each call counts a reference to every array that it is passed, which can outweigh its work.
    return _compile(function, _nrt=False, forceinline=True)


def inner(function: Function) -> Function:
    """Like `lean`, for a function that only kernels call. From Python it runs uncompiled.

    It needs no wrapper for Python, which for a tuple of many arrays takes longer to compile than it does.
    If it returns arrays, only another such function may call it: a `kernel` would release them.
    """
    cache.note(function)
    return cast(Function, register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function))


def inlined(function: Function) -> Function:
    """Compile `function` into each kernel that calls it: for small helpers in inner loops."""
    return _compile(function, inline="always")


class _Collecting(event.Listener):
    """Puts off Python's garbage collector while one of our kernels compiles.

    The compiler makes millions of objects that stay in use until it ends, and would have them scanned often.
    """

    def __init__(self) -> None:
        self.was_on: list[bool] = []

    def on_start(self, started: Any) -> None:
        self.was_on.append(gc.isenabled())
        if _is_ours(started):
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if self.was_on.pop():
            gc.enable()


event.register("numba:compile", _Collecting())


def _is_ours(compiling: Any) -> bool:
    return str(compiling.data["dispatcher"].__module__).startswith("goei.")


class _Announcer(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        # Numba also compiles small functions of its own, which it does not keep.
        if not self.said and _is_ours(started):
            _Announcer.said = True  # For the whole process, since blocks may nest.
            print("goei: compiling for this machine; later runs will start sooner", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


@contextmanager
def announcing() -> Iterator[None]:
    """Within this block, say once on stderr if the wait is for a kernel to compile."""
    with event.install_listener("numba:compile", _Announcer()):
        yield


@structref.register
class _BoxType(numba.types.StructRef):
    pass


class Box(structref.StructRefProxy):
    """Holds a tuple of many arrays, which a kernel would otherwise unpack anew on every call from Python."""

    content: Any


structref.define_proxy(Box, _BoxType, ["content"])


@kernel
def boxed(content: Any) -> Box:
    """Return a box around `content`, whose arrays it shares."""
    return Box(content)
