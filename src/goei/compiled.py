"""The decorator that turns an array function into a cached Numba kernel."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.experimental import structref
from numpy.typing import NDArray

from goei import cache

Array = NDArray[Any]
Generator = np.random.Generator
Function = TypeVar("Function", bound=Callable[..., Any])


class _ShortCode(JITCodeLibrary):
    """Machine code in which loops are not unrolled, which for most kernels costs more than it ever saves."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            function.attributes.add("optsize")
        super().add_ir_module(module)


def _pipeline(wrapped: bool, unroll: bool) -> type:
    """Return Numba's compiler, with or without a wrapper for Python and the unrolling of loops."""

    class Pipeline(Compiler):
        def define_pipelines(self) -> Any:
            state = self.state
            # Given as an option, this would reach Numba's own functions, and each would be compiled twice.
            state.flags.no_cpython_wrapper = not wrapped
            if not unroll:
                state.library = _ShortCode(state.targetctx.codegen(), state.func_id.func_qualname)
                state.library.enable_object_caching()
            return super().define_pipelines()

    return Pipeline


class _Kernel(CPUDispatcher):
    """A compiled function that is quicker to compile than Numba's own.

    The wrapper that lets Python call a function can take longer to compile than the function does. So other
    kernels call `callee`, which is the same function without one, unless Python has called this one already.
    """

    callee: Any

    def _holder(self, types: tuple) -> Any:
        return super() if types in self.overloads else self.callee

    def get_call_template(self, args: Any, kws: Any) -> Any:
        args = tuple(map(numba.types.unliteral, args))  # Or each constant argument would get its own code.
        return self._holder(args).get_call_template(args, kws)

    def get_overload(self, sig: Any) -> Any:
        return self._holder(tuple(sig)).get_overload(sig)

    def compile(self, sig: Any) -> Any:
        # Searching the compiler's many objects for garbage would take a tenth of its time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(sig)
        finally:
            if collecting:
                gc.enable()

    def __reduce__(self) -> Any:
        return self.py_func.__qualname__  # Pickle it by name, as any function is.


def _compile(function: Function, unroll: bool = False, **options: Any) -> Function:
    if cache.CONFIG.DISABLE_JIT:
        return function
    # No fast math. Each caller holds its own copy of a kernel, which the compiler would be free to round in
    # its own way, and which copy runs depends on whether a process compiled them or loaded them.
    options = {"nopython": True, "error_model": "numpy", "_nrt": True, "no_cfunc_wrapper": True, **options}
    outer = _Kernel(function, targetoptions=options, pipeline_class=_pipeline(True, unroll))
    outer.callee = CPUDispatcher(function, targetoptions=options, pipeline_class=_pipeline(False, unroll))
    cache.keep(outer, outer.callee)
    return cast(Function, outer)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code for later runs."""
    return _compile(function)


def unrolled(function: Function) -> Function:
    """Compile a kernel with its loops unrolled and vectorised: for dense arithmetic where the time goes."""
    return _compile(function, unroll=True)


def lean(function: Function) -> Function:
    """Compile a kernel that makes no arrays, and so need not count references: for steps on every trial."""
    return _compile(function, _nrt=False, forceinline=True)


def inlined(function: Function) -> Function:
    """Compile `function` into each kernel that calls it: for small helpers in inner loops."""
    return _compile(function, inline="always")


class _Announcer(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        # Numba also compiles small functions of its own, which it does not keep.
        if not self.said and started.data["dispatcher"].__module__.startswith("goei."):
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
