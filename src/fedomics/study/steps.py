"""The keys of each method."""

from collections.abc import Collection
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from fedomics.errors import StudyError
from fedomics.study.formula import SITE, Formula, Kind, variables_in
from fedomics.study.hypotheses import Hypothesis, of_contrasts, of_term
from fedomics.study.names import FileName, any_case, check_distinct
from fedomics.study.toml import Table, suggest

NORM_FACTOR = "norm_factor"
OFFSET = "offset"

_LEAST_BLURRED_DISPERSION = 0.1


class Comparison(Table):
    """One entry of `tests`: a level against another, a contrast of levels, or a whole term."""

    term: str
    level: str | None = None
    versus: str | None = None  # the reference level, unless given
    contrast: str | Annotated[list[str], Field(min_length=1)] | None = None  # several are tested together
    lfc: float = Field(default=0.0, ge=0, le=20)  # the log2 fold change that must be exceeded

    def hypothesis(self, formula: Formula) -> Hypothesis:
        if self.contrast is None:
            return of_term(formula, self.term, self.level, self.versus).beyond(self.lfc)
        if self.level is not None or self.versus is not None:
            raise ValueError("give either `contrast`, or `level` and `versus`")
        texts = [self.contrast] if isinstance(self.contrast, str) else self.contrast
        return of_contrasts(formula, self.term, texts).beyond(self.lfc)


class Step(Table):
    name: FileName
    method: Annotated[str, AfterValidator(str.casefold)]
    matrices: list[str] = []  # of the study's named matrices, those that it takes; all, unless given

    takes: ClassVar[Literal["counts", "logs", "unlogged"]]
    gives_logs: ClassVar[bool] = False  # later steps see its result

    @property
    def model(self) -> str:
        return "~ 1"

    @property
    def needs_replicates(self) -> bool:
        return True

    def models(self, variables: dict[str, Kind]) -> list[str]:
        """Every formula that this step fits."""
        return [self.model]

    def columns(self, variables: dict[str, Kind]) -> dict[str, Kind]:
        """The columns of the sample sheet that this step reads."""
        used = variables_in(self.model, variables)
        return {name: kind for name, kind in variables.items() if name in used}

    def check(self, variables: dict[str, Kind]) -> None:
        Formula.parse(self.model, variables)

    def check_sites(self, names: Collection[str]) -> None:
        """Raises `StudyError` unless the step fits a run of these sites."""


class Testing(Step):
    formula: str
    tests: dict[FileName, Comparison] = Field(min_length=1)
    robust: bool = False

    other_tables: ClassVar[tuple[str, ...]] = ("dispersions", "dropped", "capped")

    @property
    def model(self) -> str:
        return self.formula

    def hypotheses(self, formula: Formula) -> dict[str, Hypothesis]:
        return {name: test.hypothesis(formula) for name, test in self.tests.items()}

    def models(self, variables: dict[str, Kind]) -> list[str]:
        hypotheses = self.hypotheses(Formula.parse(self.formula, variables))
        return [self.formula, *(hypothesis.null.text for hypothesis in hypotheses.values() if hypothesis.null)]

    def check(self, variables: dict[str, Kind]) -> None:
        formula = Formula.parse(self.formula, variables)
        check_distinct(self.tests, "test", reserved=self.other_tables)
        for name, test in self.tests.items():
            try:
                test.hypothesis(formula)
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


class Edger(CountTesting):
    offsets: Annotated[str, any_case("auto", "lengths", "genes", "samples", "none")] = "auto"
    dispersion: float | None = Field(default=None, ge=1e-6, le=100)

    most_blurred_lfc: ClassVar[float] = 1.0

    @property
    def scaling(self) -> tuple[str, str, float | None]:
        """Steps that differ in this open different equations in the same counts."""
        return self.normalization, self.offsets, self.dispersion

    @property
    def revealing(self) -> str:
        """A key that opens scores at a model far from the data, where their rounding hides little. Empty if none."""
        if self.dispersion is not None and self.dispersion < _LEAST_BLURRED_DISPERSION:
            return f"a fixed dispersion below {_LEAST_BLURRED_DISPERSION:g}"
        if any(test.lfc > self.most_blurred_lfc for test in self.tests.values()):
            return f"an {self.method} test with lfc above {self.most_blurred_lfc:g}"
        return ""

    @property
    def needs_replicates(self) -> bool:
        return self.dispersion is None

    def columns(self, variables: dict[str, Kind]) -> dict[str, Kind]:
        given: dict[str, Kind] = {OFFSET: "number"} if self.offsets == "samples" else {}
        return super().columns(variables) | given

    def check(self, variables: dict[str, Kind]) -> None:
        if self.robust and not self.needs_replicates:
            raise ValueError("`robust` is a way to estimate dispersions, and `dispersion` fixes them. Remove one.")
        super().check(variables)


class EdgerQl(Edger):
    other_tables = ("ql-dispersions", "dropped", "capped")
    most_blurred_lfc = 2.0  # its own fits open fewer scores

    @property
    def needs_replicates(self) -> bool:
        return True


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

    def check_sites(self, names: Collection[str]) -> None:
        for name in self.site_order:
            if name not in names:
                hint = suggest(name, names)
                raise StudyError(f"step {self.name!r}: site_order has {name!r}, which is not a site. {hint}")
        if self.site_order and sorted(self.site_order) != sorted(names):
            raise StudyError(f"step {self.name!r}: site_order must list each site once: {', '.join(names)}")


RAW_COUNTS = (
    'a linear method cannot take raw counts. Put a step with method = "logcpm" before it or, to test for differential '
    "expression, use edger-lrt or voom with site in the formula."
)
