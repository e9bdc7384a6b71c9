"""What a study asks of each site's files."""

from typing import Annotated, NamedTuple

from pydantic import Field

from fedomics.study.formula import Kind
from fedomics.study.names import any_case
from fedomics.study.toml import Table


class SampleRules(Table):
    keep: dict[str, list[str]] = {}  # column: the values whose samples stay
    drop_missing: bool = False


class FeatureRules(Table):
    duplicates: Annotated[str, any_case("stop", "sum", "first")] = "stop"
    strip_versions: bool = False
    zeros: Annotated[str, any_case("check", "missing", "values")] = "check"
    logged: bool = False  # vouches that intensities are on a log scale, whatever they look like
    min_site_values: int = Field(default=0, ge=0)  # a site holds back a feature for which it has fewer
    annotation: str | None = None  # a table beside the study file, with feature ids first


class InputRules(NamedTuple):
    """What a site's files must hold."""

    takes: str  # the scale that the first step takes
    variables: dict[str, Kind]
    columns: dict[str, Kind]  # of the sample sheet, that the steps read
    samples: SampleRules
    features: FeatureRules
    alone: bool = False  # nothing will leave the site, so nothing is held back
    matrices: dict[str, str] = {}  # several named matrices instead of one, each with the scale that it must have
