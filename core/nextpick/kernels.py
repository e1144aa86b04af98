"""Loops that Numba compiles, for work on which NumPy's cost for each call would dominate.

A kernel's annotations are its one signature: the types below, `int` and `float`. Arrays must be
contiguous. A kernel checks no bounds, and reads only the constants of its own file, because the
compiled code is cached by that file: after a change to `log`, delete the caches. Numba is slow to
import, so that waits for the first call.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from inspect import getmodule, signature
from pickle import UnpicklingError
from types import ModuleType
from typing import Annotated, Any

import numpy as np

from nextpick.arrays import Floats, Ints, Mask

Vector = Annotated[Floats, "float32", 1, False]
Matrix = Annotated[Floats, "float32", 2, False]
Cube = Annotated[Floats, "float32", 3, False]
Times = Annotated[Floats, "float64", 1, False]
Rows = Annotated[Ints, "int32", 1, False]
RowTable = Annotated[Ints, "int32", 2, False]
Longs = Annotated[Ints, "int64", 1, False]
Flags = Annotated[Mask, "bool", 1, False]
OutMatrix = Annotated[Floats, "float32", 2, True]
OutRowTable = Annotated[Ints, "int32", 2, True]
"""A kernel can write only to these two."""

OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}

_KERNELS: list[Kernel[..., Any]] = []
_UNREGISTERED: list[Callable[..., Any]] = []


class Kernel[**P, R]:
    """A decorator. A kernel's result for one request must not depend on the rest of its batch."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        _KERNELS.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.compiled(*args, **kwargs)

    @cached_property
    def compiled(self) -> Callable[P, R]:
        import numba
        from numba.extending import register_jitable

        def numba_type(hint: Any) -> Any:
            if hint in (int, float):
                return numba.typeof(hint())
            kind, dimensions, writable = hint.__metadata__
            return numba.types.Array(getattr(numba.types, kind), dimensions, "C", not writable)

        while _UNREGISTERED:
            register_jitable(**OPTIONS)(_UNREGISTERED.pop())
        hints = (parameter.annotation for parameter in signature(self.function).parameters.values())
        jit = partial(numba.njit, [tuple(map(numba_type, hints))], nogil=True, **OPTIONS)
        compiled: Callable[P, R]
        try:
            compiled = jit(cache=True)(self.function)
        except RuntimeError, OSError, EOFError, UnpicklingError:  # No cache, or a damaged one.
            compiled = jit()(self.function)
        return compiled


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Marks a function that the kernels of its file call."""
    _UNREGISTERED.append(function)
    return function


@inlined
def log(x: Any) -> Any:
    """The logarithm of a positive float32. Unlike `math.log`, it lets a loop use SIMD.

    With x = m 2^e and m near 1, log x = e log 2 + 2 artanh((m - 1) / (m + 1)).
    """
    f, bits = np.float32, np.float32(x).view(np.int32)
    e = np.int32(bits - 0x3F3504F3) >> 23  # Those are the bits of sqrt(1/2).
    m = np.int32(bits - (e << 23)).view(np.float32)
    z = (m - f(1)) / (m + f(1))
    series = f(2) + z * z * (f(2 / 3) + z * z * (f(2 / 5) + z * z * f(2 / 7)))
    return f(np.int32(e)) * f(math.log(2)) + z * series


def compile_all(*unneeded: ModuleType) -> None:
    """Compile or load every other imported kernel now, so that no request waits for one."""
    for kernel in _KERNELS:
        if getmodule(kernel.function) not in unneeded:
            kernel.compiled  # noqa: B018
