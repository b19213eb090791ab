"""How every Numba function is declared: `@kernel` if Python calls it, `@inline` if only kernels do.

Kernels release the GIL and allocate nothing, so the caller passes in the arrays to fill. That spares them reference
counting, which would otherwise cost more than the work of a packet. Integer division by zero gives 0, as in NumPy.
"""

import platform
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from llvmlite import binding

from flowcube_sketches.kernel_cache import KernelCache, closure_digest

Function = TypeVar("Function", bound=Callable[..., Any])

if platform.machine() in ("x86_64", "AMD64"):
    # LLVM would turn a minimum or a choice between two values back into a branch, which hashed data cannot predict.
    binding.set_option("", "-x86-cmov-converter=false")


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, checked: bool = False, allocates: bool = False) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, checked: bool = False, allocates: bool = False) -> Any:
    """Compile on first call, and keep the machine code on disk.

    `checked` makes an index out of range an IndexError: use it wherever bytes from outside decide an index.
    `allocates` allows new arrays, array expressions and copies between slices.
    """

    def declare(function: Function) -> Function:
        dispatcher = _dispatcher(function, boundscheck=checked, _nrt=allocates)
        dispatcher._cache = KernelCache(dispatcher)
        return cast(Function, dispatcher)

    return declare(function) if function else declare


@overload
def inline(function: Function, /) -> Function: ...
@overload
def inline(*, checked: bool = False) -> Callable[[Function], Function]: ...
def inline(function: Any = None, /, *, checked: bool = False) -> Any:
    """A piece of a kernel, merged into each caller. It does not inherit `checked`, and must not return an array."""

    def declare(function: Function) -> Function:
        options = {"boundscheck": checked, "_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
        dispatcher = _dispatcher(function, **options)
        # No entry for Python is compiled, which saves time. Numba would still jump to it, and crash.
        dispatcher._insert, dispatcher._compile_for_args = lambda *_: None, _refuse_call
        return cast(Function, dispatcher)

    return declare(function) if function else declare


def _refuse_call(*arguments: object) -> None:
    raise TypeError("only a kernel can call an @inline function")


def _dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    if function.__closure__:
        # Machine code is linked by name, and closures from one factory would otherwise share theirs.
        function.__qualname__ += f"_{closure_digest(function)}"
    return numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
