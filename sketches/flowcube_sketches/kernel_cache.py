"""Keeps compiled kernels in the user's cache folder, or in NUMBA_CACHE_DIR.

Numba's own cache misses an edit to a function or constant in another file, and loads the whole compiler even on a
hit. Here a file is named by a digest of all that went into it, so none is ever stale, and installations share them.
"""

import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from enum import EnumMeta
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}


class KernelCache:
    """The part of `numba.core.caching.Cache` that a dispatcher calls."""

    def __init__(self, dispatcher: Any) -> None:
        self._function = dispatcher.py_func
        self._options = dispatcher.targetoptions

    @functools.cached_property
    def cache_path(self) -> Path:
        return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("flowcube"), "kernels")

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            payload = pickle.loads(self._file(signature, context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _say_once("compiling kernels for this processor; each is compiled only once")
            return None
        if self._options["_nrt"]:
            rtsys.initialize(context)
        return CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            raise TypeError(f"{self._function.__qualname__} holds an address of this process: pass it as an argument")
        file = self._file(signature, result.target_context)
        unfinished = file.with_suffix(f".{os.urandom(8).hex()}")
        try:
            self.cache_path.mkdir(mode=0o700, parents=True, exist_ok=True)
            unfinished.write_bytes(serialize.dumps(result._reduce()))
            unfinished.replace(file)
        except OSError as error:
            _say_once(f"cannot keep compiled code in {self.cache_path} ({error.strerror}); set NUMBA_CACHE_DIR")

    def _file(self, signature: Any, context: Any) -> Path:
        toolchain = sys.version, numba.__version__, np.__version__, context.codegen().magic_tuple()
        settings = (
            _file_digest(str(Path(__file__).with_name("jit.py"))),
            self._options,
            numba.config.BOUNDSCHECK,
            numba.config.OPT,
        )
        sources = list(_ingredients(self._function, set()))
        return self.cache_path / f"{self._function.__name__}-{_digest(toolchain, settings, signature, sources)}"


def closure_digest(function: Callable[..., Any]) -> str:
    """Tells apart the functions that one factory makes."""
    return _digest([list(_ingredients(cell.cell_contents, set())) for cell in function.__closure__ or ()])


def _ingredients(value: Any, seen: set[object]) -> Iterator[object]:
    """What the compiler reads when a kernel names `value`: source files and constants, followed through calls."""
    value = getattr(value, "py_func", None) or getattr(value, "_defn", value)  # A kernel's or intrinsic's function.
    if isinstance(value, FunctionType):
        if value not in seen and value.__module__.partition(".")[0] not in _LIBRARIES:
            seen.add(value)
            yield value.__module__, value.__qualname__, _file_digest(value.__code__.co_filename)
            for named in _named_by(value):
                yield from _ingredients(named, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, EnumMeta):
        yield dict(value.__members__)
    elif isinstance(value, type):
        yield value.__name__, getattr(value, "_fields", None)
    elif isinstance(value, int | float | str | bytes | np.generic | np.dtype | None):
        yield value


def _named_by(function: FunctionType) -> Iterator[object]:
    names = list(_names(function.__code__))
    yield function.__defaults__
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES:
            yield from (vars(value).get(attribute) for attribute in names)
        else:
            yield value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@functools.cache
def _file_digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@functools.cache
def _say_once(message: str) -> None:
    print(f"flowcube: {message}", file=sys.stderr)
