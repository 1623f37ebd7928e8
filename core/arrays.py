"""Array types, and the one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Records = NDArray[np.void]
Record: TypeAlias = Any  # one element of a structured array, whose fields a kernel reads as attributes

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. The flags that assume finite values stay off.
FASTMATH = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. Kernels are serial and release the GIL, so threads can share them."""
    return _compiled(function, _nrt=True)


def inner_kernel(function: Function) -> Function:
    """A `kernel` that makes and returns no array, and so need not count references to those that it is given.

    The counts are atomic, and cost more than the work of a short function that is called in a loop.
    """
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    import numba  # here, so that a module which only names the types does without it

    from driftkeel.core.compiling import imported_kernels_stamp, prepare

    prepare()
    function.__qualname__ += f"_{imported_kernels_stamp(function.__module__):x}"  # which names its cache file
    options["no_cfunc_wrapper"] = True  # no kernel is passed as a value, so none needs one
    compiled = numba.njit(cache=True, nogil=True, fastmath=FASTMATH, error_model="numpy", **options)(function)
    return cast(Function, compiled)
