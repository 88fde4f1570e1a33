"""Guards for the checker of "Build GOEI": on how long a piece runs, and on what it hands to other pieces."""

import inspect
import linecache
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

# An axis is a size, or a name that stands for one size throughout a call.
AXES: dict[str, tuple[str | int, ...]] = {
    "action_reward": (2, 2, "state", "state"),
    "actions": ("trial",),
    "beliefs": ("trial", "state"),
    "clustering": ("observation", "state"),
    "counts": ("observation", "state"),
    "food": ("state",),
    "observations": ("trial",),
    "pairs": ("trial", "state", "state"),
    "rewards": ("trial",),
    "start": ("state",),
    "transitions": ("state", "action", "state"),
    "trials": (3, "trial"),
    "weights": ("trial", "state", "state"),
}
DISTRIBUTIONS = "beliefs", "start", "transitions"
INDICES = "actions", "observations", "rewards", "trials"
SETTINGS = "alpha", "gamma", "rho"


class Mistake(Exception):
    """A fault in the reader's code, in words for the reader."""


class Watch:
    """Calls the reader's function, keeps the last of the reader's lines that ran, and stops an endless loop.

    The limit is on the processor's time, so a busy machine does not fail a sound piece.
    """

    def __init__(self, function: Callable, seconds: float) -> None:
        self.function, self.seconds = function, seconds
        self.code, self.number = function.__code__, function.__code__.co_firstlineno

    def __call__(self, *arguments: Any) -> Any:
        self.deadline, tracer = time.thread_time() + self.seconds, sys.gettrace()
        self.soonest = time.monotonic() + self.seconds  # The wall's clock is far quicker to read.
        sys.settrace(self._trace)
        try:
            result = self.function(*arguments)
        finally:
            sys.settrace(tracer)
        if result is None:
            raise Mistake("It returns nothing. Is a `return` missing?")
        return result

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_globals is not self.function.__globals__:
            return None
        if event == "line":
            self.code, self.number = frame.f_code, frame.f_lineno
            if time.monotonic() > self.soonest and time.thread_time() > self.deadline:
                raise Mistake(f"It is still running after {self.seconds:g} s. Can its loop ever end?")
        return self._trace

    def place(self) -> str:
        """Return the number and the text of the last line that ran."""
        text = linecache.getline(self.code.co_filename, self.number).strip()
        return f"line {self.number}: {text}"


def guarded(name: str, piece: Callable, given: dict[str, Any]) -> Callable:
    """Return a piece that first examines its arguments. `given` are those of the piece that calls it."""
    signature = inspect.signature(piece)

    def call(*arguments: Any, **keywords: Any) -> Any:
        sizes: dict[str | int, int] = {2: 2, 3: 3}
        for argument, value in signature.bind(*arguments, **keywords).arguments.items():
            if fault := _fault(argument, value, given, sizes):
                raise Mistake(f"In the `{argument}` that it hands to `{name}`, {fault}.")
        return piece(*arguments, **keywords)

    return call


def _fault(argument: str, value: Any, given: dict[str, Any], sizes: dict[str | int, int]) -> str | None:
    """Return what is wrong with an argument, if anything, and add the sizes of its axes to `sizes`."""
    if argument == "axis" and isinstance(value, list):
        return f"NumPy needs a tuple, not a list: write {tuple(value)}"
    if argument in SETTINGS and not np.array_equal(value, given.get(argument, value)):
        return f"the value is {value}, though it was itself given {argument}={given[argument]}"
    if argument not in AXES:
        return None
    axes, array = AXES[argument], np.asarray(value)
    if array.ndim != len(axes) or array.shape != tuple(map(sizes.setdefault, axes, array.shape)):
        return f"the shape is {array.shape}, which does not fit the axes [{', '.join(map(str, axes))}]"
    if argument in INDICES and array.dtype.kind not in "iu":
        return f"the entries are of type {array.dtype}, and an index must be an int"
    if not (np.isfinite(array) & (array >= 0)).all():
        return "some entries are negative, infinite or nan"
    if argument in DISTRIBUTIONS and np.abs(array.sum(axis=-1) - 1).max() > 1e-6:
        return f"the {'rows' if array.ndim > 1 else 'entries'} do not sum to 1. Normalise them"
    return None
