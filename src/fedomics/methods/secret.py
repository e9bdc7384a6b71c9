"""Random numbers that only one site can know, and that it draws again when it repeats a run."""

import hashlib

import numpy as np

from fedomics.stats.arrays import Floats

_COLUMNS = 256


class Secret:
    """Keyed by the site's values, so fresh noise cannot be had by asking again, and averaged away."""

    def __init__(self, values: Floats, *purpose: object) -> None:
        some = values[:, :: values.shape[1] // _COLUMNS + 1]
        digits = np.rint(np.nan_to_num(some) * 2.0**14).astype("<i8")  # few enough to be the same on any CPU
        self._key = hashlib.sha256(digits.tobytes() + repr((values.shape, purpose)).encode()).digest()

    def random(self, *use: object) -> np.random.Generator:
        return np.random.default_rng(int.from_bytes(hashlib.sha256(self._key + repr(use).encode()).digest()))

    def normal(self, shape: tuple[int, ...], *use: object) -> Floats:
        return self.random(*use).standard_normal(shape)

    def blur(self, values: Floats, variance: float, *use: object) -> Floats:
        """The values plus uniform noise, which is five times as quick to draw."""
        noise = self.random(*use).random(values.shape)
        noise -= 0.5
        noise *= np.sqrt(12 * variance)
        return np.add(noise, values, out=noise)
