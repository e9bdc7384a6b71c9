"""Fixed-point integers modulo 2^bits, in which masks cancel exactly.

An array of them is [words, count] in two's complement: one word of 32 bits, or words of 64 with the lowest first.
"""

import numpy as np

from fedomics.boundary.releases import Encoding
from fedomics.errors import ProtocolError

WORD = np.dtype("<u8")


def zeros(bits: int, count: int) -> np.ndarray:
    return np.zeros((1, count), "<u4") if bits == 32 else np.zeros((bits // 64, count), WORD)


def like(integers: np.ndarray, data: bytes | bytearray | memoryview) -> np.ndarray:
    """The first bytes of `data`, as integers of the same kind and number."""
    return np.frombuffer(data, integers.dtype, integers.size).reshape(integers.shape)


def encode(values: np.ndarray, encoding: Encoding) -> np.ndarray:
    step, bits, bound, clips = encoding
    if not (values.min(initial=0) >= -bound and values.max(initial=0) <= bound):  # NaN fails too
        if not (clips and np.isfinite(values).all()):
            raise ProtocolError("a value is not finite, or is beyond its declared bound")
        values = values.clip(-bound, bound)
    units, words = values * (1 / step), bits // 64
    np.rint(units, out=units)
    if words <= 1:
        return units.astype(f"<i{bits // 8}").view(f"<u{bits // 8}")[None]
    size, digits = np.abs(units), np.empty((words, len(values)), WORD)
    for word in reversed(range(words)):
        digit = np.floor(size * 2.0 ** (-64 * word))
        digits[word] = digit
        size -= digit * 2.0 ** (64 * word)
    return np.where(units < 0, _negated(digits), digits)


def decode(integers: np.ndarray, step: float) -> np.ndarray:
    if len(integers) == 1:
        return integers[0].view(f"<i{integers.itemsize}") * step
    negative = integers[-1].view("<i8") < 0
    digits = np.where(negative, _negated(integers), integers)
    size = sum(digit * (step * 2.0 ** (64 * word)) for word, digit in enumerate(digits))
    return np.where(negative, np.negative(size), size)


def add(total: np.ndarray, term: np.ndarray) -> None:
    """total += term"""
    total += term
    if len(total) > 1:
        carry = total[0] < term[0]
        for word in range(1, len(total) - 1):
            wrapped = total[word] < term[word]
            total[word] += carry
            carry = wrapped | (carry & (total[word] == 0))
        total[-1] += carry


def subtract(total: np.ndarray, term: np.ndarray) -> None:
    """total -= term"""
    if len(total) == 1:
        total -= term
    else:  # a - b = ~(~a + b)
        add(np.invert(total, out=total), term)
        np.invert(total, out=total)


def _negated(integers: np.ndarray) -> np.ndarray:
    flipped = ~integers
    carry = np.ones(integers.shape[1], bool)
    for word in flipped:
        word += carry
        carry &= word == 0
    return flipped
