"""Keeping compiled kernels on disk, under names that change with anything that was compiled into them.

Numba looks only at a kernel's own file. But it also builds in the kernels, constants and named tuples that
the file imports, and would go on using them after they were edited.
"""

import functools
import hashlib
import inspect
import re
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

CONFIG: Any = numba.config
# For each module that has kernels: its spec, which a reload replaces, and its stamp.
_stamps: dict[str, tuple[Any, str]] = {}


def _hash(parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _built_in(value: Any) -> Any:
    """Return what a kernel that mentions `value` takes from it, or None if that is nothing."""
    if is_jitted(value):
        return _stamps.get(value.__module__, ())[1:] or inspect.getsource(value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return _built_in(type(value)), [_built_in(part) for part in value]
    if isinstance(value, type) and hasattr(value, "_fields"):
        parts = [_built_in(part) for part in inspect.get_annotations(value).values()]
        return value, value._fields, _built_in(tuple(vars(value).get("_field_defaults", {}).values())), parts
    if isinstance(value, type | int | float | complex | str | bytes | np.generic | np.dtype):
        return repr(value)
    return None


def _stamp(function: Any) -> str:
    """Return a hash of the file that defines `function`, and of all that the file uses from elsewhere."""
    source = Path(inspect.getfile(function)).read_text(encoding="utf-8")
    parts: list[Any] = [source, Path(__file__).with_name("compiled.py").read_bytes()]
    for dotted in sorted(set(re.findall(r"[^\W\d][\w.]*", source))):
        first, *rest = dotted.split(".")
        value = function.__globals__.get(first)
        while rest and isinstance(value, ModuleType):
            value = vars(value).get(rest.pop(0))
        # The file's own kernels are in its source, and names such as __name__ are not built in.
        own = first.startswith("__") or (is_jitted(value) and value.__module__ == function.__module__)
        if value is not None and not own and (taken := _built_in(value)):
            parts.append((dotted, taken))
    return _hash(parts)


@functools.cache
def _all_tuples() -> str:
    """Return a hash of the places and definitions of all the package's named tuples."""
    definition = re.compile(rb"\nclass \w+\(NamedTuple\):(?:\s+ .*)+")
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return _hash(
        [(file.parts[-2:], found) for file in files if (found := definition.findall(file.read_bytes()))]
    )


def _delete(folder: Path, pattern: str, but: str) -> None:
    for file in folder.glob(f"{pattern}*.nb[ic]"):
        if but not in file.name:
            with suppress(OSError):
                file.unlink()


def keep(outer: Any, callee: Any) -> None:
    """Cache a kernel's machine code if any of Numba's folders can be written, and delete outdated code.

    outer, callee: the kernel as Python calls it, and as other kernels do.
    """
    function = outer.py_func
    module, name, spec = function.__module__, function.__qualname__, function.__globals__.get("__spec__")
    first = module not in _stamps or _stamps[module][0] is not spec
    if first:
        _stamps[module] = spec, _stamp(function)
    stamp = _stamps[module][1]
    # A kernel that takes anything may be given named tuples that its file never mentions.
    tuples = f"-{_all_tuples()}" if Any in function.__annotations__.values() else ""
    # Numba names the files after the function. So a stale one, which may name classes that are gone, is not
    # even opened.
    try:
        for dispatcher, suffix in (outer, ""), (callee, "-callee"):
            function.__qualname__ = (
                f"{name}-{stamp}{tuples}{suffix}{'-checked' if CONFIG.BOUNDSCHECK else ''}"
            )
            dispatcher.enable_caching()
    except RuntimeError:
        return  # No folder can be written, so each process compiles for itself.
    finally:
        function.__qualname__ = name
    folder, stem = Path(outer.stats.cache_path), Path(inspect.getfile(function)).stem
    if first:
        _delete(folder, f"{stem}.", but=stamp)
    if tuples:
        _delete(folder, f"{stem}.{name}-", but=tuples)
