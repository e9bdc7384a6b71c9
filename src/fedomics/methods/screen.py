"""Which features a step goes on with, and why it left out the others."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from fedomics.errors import StudyError
from fedomics.stats.arrays import Bools


class Screen:
    """A feature keeps the first reason that it is given."""

    def __init__(self, features: int) -> None:
        self.kept: Bools = np.ones(features, bool)
        self.reasons = np.empty(features, object)
        self.reasons.fill("")

    def drop(self, which: Bools, reason: str, among: Bools | None = None) -> None:
        """`which` is of all features, or of those that were kept when `among` was."""
        if among is not None:
            which, short = np.zeros(len(among), bool), which
            which[among] = short
        self.reasons[which & self.kept] = reason
        self.kept = self.kept & ~which

    def require(self, least: int = 1, among: Bools | slice = slice(None), advice: Mapping[str, str] = {}) -> None:
        """`advice` says what to do about a reason."""
        if (left := self.kept[among].sum()) < least:
            message = f"{left} features can be analysed, and this method needs {least}."
            for reason, _ in Counter(sorted(filter(None, self.reasons[among]))).most_common(1):
                message += f" Most were left out as: {reason}. {advice.get(reason, '')}".rstrip()
            raise StudyError(message)
