"""The keys of each method."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from fedomics.study.formula import SITE, Formula, Kind, variables_in
from fedomics.study.names import FileName, any_case, check_distinct
from fedomics.study.toml import Table, suggest

NORM_FACTOR = "norm_factor"


def _not_robust(robust: bool) -> bool:
    if robust:
        raise ValueError("robust estimation is not available in this version. Remove the key.")
    return robust


class Comparison(Table):
    """One entry of `tests`: a level against another, or a whole term."""

    term: str
    level: str | None = None
    versus: str | None = None  # the reference level, unless given


class Step(Table):
    name: FileName
    method: Annotated[str, AfterValidator(str.casefold)]

    takes: ClassVar[Literal["counts", "logs", "unlogged"]]
    gives_logs: ClassVar[bool] = False  # later steps see its result

    @property
    def model(self) -> str:
        return "~ 1"

    def columns(self, variables: dict[str, Kind]) -> dict[str, Kind]:
        """The columns of the sample sheet that this step reads."""
        used = variables_in(self.model, variables)
        return {name: kind for name, kind in variables.items() if name in used}

    def check(self, variables: dict[str, Kind]) -> None:
        Formula.parse(self.model, variables)


class Testing(Step):
    formula: str
    tests: dict[FileName, Comparison] = Field(min_length=1)
    robust: Annotated[bool, AfterValidator(_not_robust)] = False

    @property
    def model(self) -> str:
        return self.formula

    def check(self, variables: dict[str, Kind]) -> None:
        formula = Formula.parse(self.formula, variables)
        check_distinct(self.tests, "test", reserved=("dispersions", "dropped", "capped"))
        for name, test in self.tests.items():
            try:
                formula.hypothesis(test.term, test.level, test.versus)
            except ValueError as error:
                raise ValueError(f"test {name!r}: {error}") from None


class OnCounts(Step):
    takes = "counts"
    filter: bool = True
    normalization: Annotated[str, any_case("TMM", "RLE", "upperquartile", "none", "given")] = "TMM"

    def columns(self, variables: dict[str, Kind]) -> dict[str, Kind]:
        given: dict[str, Kind] = {NORM_FACTOR: "number"} if self.normalization == "given" else {}
        return super().columns(variables) | given


class CountTesting(OnCounts, Testing):
    pass


class LogCpm(OnCounts):
    gives_logs = True
    formula: str = "~ 1"
    prior_count: float = Field(default=2.0, gt=0, le=1000)

    @property
    def model(self) -> str:
        return self.formula


class Limma(Testing):
    takes = "logs"
    trend: bool = False


class Log2(Step):
    takes = "unlogged"
    gives_logs = True
    add: float = Field(default=0.0, allow_inf_nan=False)


class Correction(Step):
    takes = "logs"
    gives_logs = True
    batch: str = SITE
    keep: str = "~ 1"
    site_order: list[str] = []  # where batches should not be ordered by site name

    @property
    def model(self) -> str:
        return f"{self.keep} + `{self.batch}`"

    def check(self, variables: dict[str, Kind]) -> None:
        factors = [SITE, *(name for name, kind in variables.items() if kind != "number")]
        if self.batch not in factors:
            raise ValueError(f"batch = {self.batch!r} is not site or a factor. {suggest(self.batch, factors)}")
        kept = Formula.parse(self.keep, variables)
        if kept.local_terms or self.batch in variables_in(self.keep, variables):
            name = ":".join(kept.local_terms[0]) if kept.local_terms else self.batch
            raise ValueError(f"`keep` cannot hold {name!r}: it takes shared variables other than the batch. Remove it.")
        super().check(variables)


RAW_COUNTS = (
    'a linear method cannot take raw counts. Put a step with method = "logcpm" before it or, to test for differential '
    "expression, use edger-lrt or voom with site in the formula."
)
