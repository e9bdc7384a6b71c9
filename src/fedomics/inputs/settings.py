"""`site.toml`: how a site's own files differ from what the study expects, and its policy."""

from pydantic import Field

from fedomics.boundary.policy import Policy
from fedomics.study.toml import Table


class Files(Table):
    """Each matrix is a path or, where the study has several, a table of their names and paths."""

    counts: str | dict[str, str] | None = None
    intensities: str | dict[str, str] | None = None
    lengths: str | dict[str, str] | None = None
    offsets: str | dict[str, str] | None = None
    samples: str | None = None


class Settings(Table):
    files: Files = Field(default_factory=Files)
    columns: dict[str, str] = {}  # the sheet's column: the study's variable
    levels: dict[str, dict[str, str]] = {}  # per variable, the sheet's spelling: the study's level
    exclude: list[str] = []
    last_batch: str | None = None
    policy: Policy = Field(default_factory=Policy)
