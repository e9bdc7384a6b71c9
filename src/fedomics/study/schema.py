"""The study file: what all sites agree to run."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from fedomics.study.catalogue import check_order, to_step
from fedomics.study.formula import SITE, Formula, Kind
from fedomics.study.names import FileName, any_case, check_distinct
from fedomics.study.rules import FeatureRules, InputRules, SampleRules
from fedomics.study.steps import Log2, Step
from fedomics.study.toml import Table, suggest

_OUTPUT_NAMES = ("sites", "earlier", "run.json", "report.html", "reproduce.r")  # in lower case


def _kind(value: Any) -> Kind:
    if isinstance(value, str) and value.strip().casefold() in ("number", "within-site"):
        return "number" if value.strip().casefold() == "number" else "within-site"
    if not isinstance(value, list | tuple) or not all(isinstance(level, str | int | float) for level in value):
        raise ValueError('write a list of levels such as ["control", "case"], or "number", or "within-site"')
    levels = tuple(str(level).strip() for level in value)
    if len(set(levels)) < max(len(levels), 2) or "" in levels:
        raise ValueError("a factor needs two or more levels, all different and none empty")
    return levels


class Study(Table):
    name: str = Field(min_length=1)
    precision: Annotated[str, any_case("protected", "exact")] = "protected"
    masking: Annotated[str, any_case("pairwise", "compensator")] = "pairwise"
    seed: int = Field(default=0, ge=0)
    matrices: list[FileName] = []  # where each site holds several, on the same samples
    variables: dict[str, Annotated[Kind, BeforeValidator(_kind)]] = {}
    samples: SampleRules = Field(default_factory=SampleRules)
    features: FeatureRules = Field(default_factory=FeatureRules)
    steps: list[Annotated[SerializeAsAny[Step], BeforeValidator(to_step)]] = Field(min_length=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if SITE in map(str.casefold, self.variables):
            raise ValueError("variables.site: `site` is built in, and is each folder's name. Remove this line.")
        check_distinct(self.variables, "variable")
        check_distinct((step.name for step in self.steps), "step", _OUTPUT_NAMES)
        for column, values in self.samples.keep.items():
            if column.casefold() == SITE:
                raise ValueError("samples.keep.site: to leave a site out, run the study without its folder")
            levels = self.variables.get(column)
            for value in values:
                if isinstance(levels, tuple) and value not in levels:
                    raise ValueError(f"samples.keep.{column}: no level {value!r}. {suggest(value, levels)}")
        for step in self.steps:
            try:
                step.check(self.kept_variables)
            except ValueError as error:
                raise ValueError(f"step {step.name!r}: {error}") from None
            for name in (name for name in step.matrices if name not in self.matrices):
                hint = suggest(name, self.matrices) if self.matrices else "Name them all at the top of the study."
                raise ValueError(f"step {step.name!r}: {name!r} is not one of the study's `matrices`. {hint}")
        check_distinct(self.matrices, "matrix", reserved=("samples", "counts", "intensities"))
        for matrix in self.matrices or [""]:
            if not (steps := self.steps_on(matrix)):
                raise ValueError(f"no step takes the matrix {matrix!r}. Remove it from `matrices`.")
            check_order(steps)
        return self

    def matrices_of(self, step: Step) -> list[str]:
        """A study's only matrix is without a name."""
        return [name for name in self.matrices if name in (step.matrices or self.matrices)] or [""]

    def steps_on(self, matrix: str) -> list[Step]:
        return [step for step in self.steps if matrix in self.matrices_of(step)]

    def takes(self, matrix: str) -> str:
        """The scale on which sites must hold that matrix."""
        return self.steps_on(matrix)[0].takes

    @property
    def kept_variables(self) -> dict[str, Kind]:
        """The variables, without the levels that `samples.keep` rules out."""
        keep = self.samples.keep
        return {
            name: tuple(level for level in kind if level in keep.get(name, kind)) if isinstance(kind, tuple) else kind
            for name, kind in self.variables.items()
        }

    @cached_property
    def designs(self) -> list[tuple[Step, str]]:
        """Each model that sums are taken under, with its step. A logarithm sums nothing."""
        steps = (step for step in self.steps if not isinstance(step, Log2))
        return [(step, model) for step in steps for model in step.models(self.kept_variables)]

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """Each step's `models`, parsed."""
        variables = self.kept_variables
        return {model: Formula.parse(model, variables) for step in self.steps for model in step.models(variables)}

    @cached_property
    def input_rules(self) -> InputRules:
        columns = {name: kind for step in self.steps for name, kind in step.columns(self.variables).items()}
        matrices = {name: self.takes(name) for name in self.matrices}
        return InputRules(self.steps[0].takes, self.variables, columns, self.samples, self.features, matrices=matrices)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
