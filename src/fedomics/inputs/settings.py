"""`site.toml`: how a site's own files differ from what the study expects, and its policy."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from fedomics.boundary.policy import Policy
from fedomics.study.names import any_case
from fedomics.study.toml import Table


def _identity(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise ValueError("an identity is the 64 letters and digits that `fedomics identity` prints")
    return text.lower()


class Files(Table):
    """Each matrix is a path or, where the study has several, a table of their names and paths."""

    counts: str | dict[str, str] | None = None
    intensities: str | dict[str, str] | None = None
    lengths: str | dict[str, str] | None = None
    offsets: str | dict[str, str] | None = None
    samples: str | None = None
    tx2gene: str | None = None


class Settings(Table):
    files: Files = Field(default_factory=Files)
    sample_id: str | None = None  # the sheet's column of ids, if not the first
    feature_id: str | dict[str, str] | None = None  # the same for the matrix, or for each named one
    strand: Annotated[str, any_case("auto", "unstranded", "forward", "reverse")] = "auto"
    quantity: str | None = None  # which of a protein table's sets of columns
    decimal_dots: bool = False  # vouches that 12.345 is twelve and a bit
    keep_transcripts: bool = False
    rename: dict[str, str] = {}  # a sample's name in the matrix: its id in the sheet
    columns: dict[str, str] = {}  # the sheet's column: the study's variable
    levels: dict[str, dict[str, str]] = {}  # per variable, the sheet's spelling: the study's level
    exclude: list[str] = []
    last_batch: str | None = None
    peers: dict[str, Annotated[str, AfterValidator(_identity)]] = {}  # the identities that this site pins
    policy: Policy = Field(default_factory=Policy)
