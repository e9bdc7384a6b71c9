"""The keys of the steps that learn from log values."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fedomics.study.formula import Kind
from fedomics.study.names import any_case
from fedomics.study.steps import Step
from fedomics.study.toml import suggest

MOST_CLUSTERS = 30


def _cluster_counts(value: Any) -> Any:
    """
    >>> _cluster_counts(3), _cluster_counts([4, 2]), _cluster_counts("2-5")
    ([3], [2, 4], [2, 3, 4, 5])
    """
    if isinstance(value, str) and (ends := re.fullmatch(r"\s*(\d{1,3})\s*(?:[-:]\s*(\d{1,3})\s*)?", value)):
        value = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    counts = list(value) if isinstance(value, list | tuple | range) else [value]
    if not counts or not all(isinstance(k, int) and 2 <= k <= MOST_CLUSTERS for k in counts):
        raise ValueError(f'give a number of clusters from 2 to {MOST_CLUSTERS}, a list of them, or a range like "2-6"')
    return sorted(set(counts))


class Learning(Step):
    """A step that takes all its matrices together."""

    takes = "logs"

    @property
    def outcome(self) -> str | None:
        """The factor that the step predicts or is scored against."""
        return None

    @property
    def model(self) -> str:
        return f"~ `{self.outcome}`" if self.outcome else "~ 1"

    def check(self, variables: dict[str, Kind]) -> None:
        factors = [name for name, kind in variables.items() if isinstance(kind, tuple)]
        if self.outcome is not None and self.outcome not in factors:
            raise ValueError(
                f"{self.outcome!r} is not a variable with a list of levels. {suggest(self.outcome, factors)}"
            )
        super().check(variables)


class OnComponents(Learning):
    components: int = Field(default=10, ge=1, le=50)
    scale: bool = True
    missing: Annotated[str, any_case("omit", "mean")] = "omit"


class Pca(OnComponents):
    pass


class KMeans(OnComponents):
    k: Annotated[list[int], BeforeValidator(_cluster_counts)]
    starts: int = Field(default=30, ge=1, le=200)
    label: str | None = None

    @property
    def outcome(self) -> str | None:
        return self.label


class RandomForest(Learning):
    target: str
    validation: Annotated[str, any_case("leave-one-site-out", "split")] = "leave-one-site-out"
    trees: int = Field(default=300, ge=1, le=2000)
    max_depth: int = Field(default=16, ge=1, le=30)
    max_features: int | None = Field(default=None, ge=1, le=5000)  # features tried at a node

    @property
    def outcome(self) -> str:
        return self.target
