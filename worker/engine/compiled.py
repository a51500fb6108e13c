"""How every kernel is compiled, and the array types that kernels take."""

import hashlib
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
I8 = NDArray[np.int8]
I16 = NDArray[np.int16]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]

CACHE_LINE, HUGE_PAGE = 64, 2 << 20

# Indexing with `u(i)` spares numba's test for a negative index, which doubles the cost of a tight loop.
u: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_compile = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)
# numba's cache notices an edit in a kernel's own file, but not in the parts and constants that it imports.
_EDITION = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))
).hexdigest()


def _cached(function: Function, **options: bool) -> Function:
    function.__qualname__ += f"_{_EDITION[:8]}"  # This names the cache's files.
    return cast(Function, _compile(cache=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compiled on first use and cached on disk; runs without the GIL. Indexing is unchecked."""
    return _cached(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL, because getting it back from a busy thread takes longer than the work."""
    return _cached(function)


def filling_kernel(function: Function) -> Function:
    """A kernel that only fills the arrays it is given. Like a part, it need not count references to them."""
    return _cached(function, nogil=True, _nrt=False, no_rewrites=True)


def part(function: Function, inlined: bool = True) -> Function:
    """A piece of a kernel. It cannot allocate, so it need not count references to the arrays it is given."""
    compiled = _compile(_nrt=False, no_cpython_wrapper=True, forceinline=inlined)(function)

    # Called directly, it would be compiled afresh for each constant that it is given. This way, 0 is an int.
    def typer(context: Any) -> Any:
        @wraps(function)
        def signature_for(*types: Any) -> Any:
            return context.resolve_function_type(numba.typeof(compiled), types, {})

        return signature_for

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_function(numba.typeof(compiled), signature)(builder, arguments)

    type_callable(function)(typer)
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)
    return function


def rare_part(function: Function) -> Function:
    """A part that few inputs reach. It is not inlined, so the kernel stays small and compiles sooner."""
    return part(function, inlined=False)


def merged_part(function: Function) -> Function:
    """A part with one caller, compiled as lines of that caller, which must not be a kernel that allocates.

    Any other part is compiled along with all that it calls, so each level of calls repeats that work.
    """
    return cast(Function, numba.njit(inline="always")(function))


def bounds_of(sizes: Any) -> I64:
    """Where each of several runs, laid end to end, starts; and where the last one ends."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:], dtype=np.int64)
    return bounds


def aligned_zeros(size: int, dtype: type[np.integer[Any]]) -> Any:
    """A large array starts on a huge page, which spares most lookups a walk of the page tables."""
    width = np.dtype(dtype).itemsize
    alignment = HUGE_PAGE if size * width > HUGE_PAGE // 4 else CACHE_LINE
    padded = np.zeros(size + 2 * alignment // width, dtype)
    start = -padded.ctypes.data % alignment // width
    return padded[start : start + size]
