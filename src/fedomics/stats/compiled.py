"""Numba's options in one place, and an exponential, logarithm and log-gamma that LLVM can vectorise.

Numba turns `math.exp` and `math.log` into calls to libm, which keep a loop scalar. These are plain arithmetic.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Only fused multiply-add is allowed: reordering sums would undo the rounding tricks below.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


COMPILING = "Compiling the numerical kernels for this machine. This happens once, and takes a few seconds."


class _Notice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            print(COMPILING, file=sys.stderr, flush=True)
        self.said = True

    def on_end(self, _: object) -> None:
        pass


_notice = _Notice()


def kernel(function: Function, signature: Any) -> Function:
    """Compile an entry point now, or load it from the cache of an earlier run."""
    with event.install_listener("numba:compile", _notice):
        return cast(Function, numba.njit(signature, cache=True, **_OPTIONS)(function))


def read_only(dimensions: int, kind: object = numba.float64) -> object:
    """The type of an array that a kernel takes as input."""
    return numba.types.Array(kind, dimensions, "C", readonly=True)


def routine(function: Function) -> Function:
    """Mark a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Mark a scalar function that must melt into its caller's loop."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


_bits_of = _reinterpret(numba.float64, numba.int64)
_float_of = _reinterpret(numba.int64, numba.float64)

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer and leaves that integer in the low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LN2 = math.log(2)
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

# Series coefficients, highest power first.
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(12, -1, -1)])
_ATANH_SERIES = np.array([2 / k for k in range(19, 0, -2)])
_STIRLING_SERIES = np.array([1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12])  # Bernoulli B(2k) / (2k (2k - 1))


@inlined
def exp(x: float) -> float:
    """e to the x, for |x| < 700."""
    rounded = x * (1 / _LN2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LN2
    series = 0.0
    for k in range(13):
        series = series * rest + _EXP_SERIES[k]
    return series * _float_of((_bits_of(rounded) + 1023) << 52)


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, normal number."""
    bits = _bits_of(x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = _float_of(bits - (power << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for k in range(10):
        series = series * (ratio * ratio) + _ATANH_SERIES[k]
    return (_float_of(power + _ROUNDER_BITS) - _ROUNDER) * _LN2 + ratio * series


@inlined
def log_gamma(x: float) -> float:
    """log Gamma(x) for 0 < x < 1e30, by Stirling's series at x + 8. Fractional counts cost no more than whole ones."""
    rising = x
    for k in range(1, 8):
        rising *= x + k
    shifted = x + 8.0
    inverse = 1.0 / shifted
    series = 0.0
    for k in range(5):
        series = series * (inverse * inverse) + _STIRLING_SERIES[k]
    return (shifted - 0.5) * log(shifted) - shifted + _HALF_LOG_TWO_PI + series * inverse - log(rising)
