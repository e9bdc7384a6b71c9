"""The study file: what all sites agree to run."""

import hashlib
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from fedomics.study.formula import SITE, Formula, Kind, variables_in
from fedomics.study.toml import Table, suggest

NORM_FACTOR = "norm_factor"

_UNSAFE_IN_FILE_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|\.$')


def check_file_name(name: str) -> str:
    if not name or len(name.encode()) > 200 or _UNSAFE_IN_FILE_NAMES.search(name):
        raise ValueError(
            f'{name!r} names a file, so it needs 1 to 200 bytes, no dot at either end, and none of / \\ : * ? " < > |'
        )
    return name


def check_distinct(names: Iterable[str], what: str, reserved: Iterable[str] = ()) -> None:
    """Letter case does not count: it is lost in some file systems and in many sample sheets."""
    seen: set[str] = set()
    for name in names:
        if name.casefold() in reserved:
            raise ValueError(f"the {what} name {name!r} is reserved. Choose another.")
        if name.casefold() in seen:
            raise ValueError(f"the {what} {name!r} appears twice. Each needs its own name.")
        seen.add(name.casefold())


def _kind(value: Any) -> Kind:
    if isinstance(value, str) and value.strip().casefold() in ("number", "within-site"):
        return "number" if value.strip().casefold() == "number" else "within-site"
    if not isinstance(value, list | tuple) or not all(isinstance(level, str | int | float) for level in value):
        raise ValueError('write a list of levels such as ["control", "case"], or "number", or "within-site"')
    levels = tuple(str(level).strip() for level in value)
    if len(set(levels)) < max(len(levels), 2) or "" in levels:
        raise ValueError("a factor needs two or more levels, all different and none empty")
    return levels


def _any_case(*choices: str) -> BeforeValidator:
    spellings = {choice.casefold(): choice for choice in choices}

    def spelled(value: Any) -> str:
        if str(value).strip().casefold() not in spellings:
            raise ValueError(f"{value!r} is not available. The choices are: {', '.join(choices)}.")
        return spellings[str(value).strip().casefold()]

    return BeforeValidator(spelled)


FileName = Annotated[str, AfterValidator(check_file_name)]


class Comparison(Table):
    """One entry of `tests`: a level against another, or a whole term."""

    term: str
    level: str | None = None
    versus: str | None = None  # the reference level, unless given


class EdgerLrt(Table):
    name: FileName
    method: Annotated[Literal["edger-lrt"], _any_case("edger-lrt")]
    formula: str
    tests: dict[FileName, Comparison] = Field(min_length=1)
    filter: bool = True
    robust: bool = False
    normalization: Annotated[str, _any_case("TMM", "RLE", "upperquartile", "none", "given")] = "TMM"

    @field_validator("robust")
    @classmethod
    def _not_robust(cls, robust: bool) -> bool:
        if robust:
            raise ValueError("robust estimation is not available in this version. Remove the key.")
        return robust

    def columns(self, variables: dict[str, Kind]) -> dict[str, Kind]:
        """The columns of the sample sheet that this step reads."""
        used = variables_in(self.formula, variables)
        given: dict[str, Kind] = {NORM_FACTOR: "number"} if self.normalization == "given" else {}
        return {name: kind for name, kind in variables.items() if name in used} | given

    def check(self, variables: dict[str, Kind]) -> None:
        formula = Formula.parse(self.formula, variables)
        check_distinct(self.tests, "test", reserved=("dispersions", "dropped", "capped"))
        for name, test in self.tests.items():
            try:
                formula.hypothesis(test.term, test.level, test.versus)
            except ValueError as error:
                raise ValueError(f"test {name!r}: {error}") from None


Step = EdgerLrt


class SampleRules(Table):
    keep: dict[str, list[str]] = {}  # column: the values whose samples stay
    drop_missing: bool = False


class FeatureRules(Table):
    duplicates: Annotated[str, _any_case("stop", "sum", "first")] = "stop"
    strip_versions: bool = False
    annotation: str | None = None  # a table beside the study file, with feature ids first


class Study(Table):
    name: str = Field(min_length=1)
    precision: Annotated[str, _any_case("protected", "exact")] = "protected"
    masking: Annotated[str, _any_case("pairwise", "compensator")] = "pairwise"
    seed: int = Field(default=0, ge=0)
    variables: dict[str, Annotated[Kind, BeforeValidator(_kind)]] = {}
    samples: SampleRules = Field(default_factory=SampleRules)
    features: FeatureRules = Field(default_factory=FeatureRules)
    steps: list[Step] = Field(min_length=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if SITE in map(str.casefold, self.variables):
            raise ValueError("variables.site: `site` is built in, and is each folder's name. Remove this line.")
        check_distinct(self.variables, "variable")
        check_distinct((step.name for step in self.steps), "step", ("sites", "earlier", "run.json", "report.html"))
        for column, values in self.samples.keep.items():
            levels = self.variables.get(column)
            for value in values if isinstance(levels, tuple) else ():
                if isinstance(levels, tuple) and value not in levels:
                    raise ValueError(f"samples.keep.{column}: no level {value!r}. {suggest(value, levels)}")
        for step in self.steps:
            try:
                step.check(self.kept_variables)
            except ValueError as error:
                raise ValueError(f"step {step.name!r}: {error}") from None
        return self

    @property
    def kept_variables(self) -> dict[str, Kind]:
        """The variables, without the levels that `samples.keep` rules out."""
        keep = self.samples.keep
        return {
            name: tuple(level for level in kind if level in keep.get(name, kind)) if isinstance(kind, tuple) else kind
            for name, kind in self.variables.items()
        }

    @property
    def columns(self) -> dict[str, Kind]:
        """The columns of the sample sheet that the steps read."""
        return {name: kind for step in self.steps for name, kind in step.columns(self.variables).items()}

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
