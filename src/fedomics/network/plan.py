"""What every party of a real run holds before it starts."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator

from fedomics.boundary.roster import COMPENSATOR, Terms
from fedomics.errors import FedomicsError, StudyError
from fedomics.run import terms_of
from fedomics.study.names import FileName, check_distinct
from fedomics.study.schema import Study
from fedomics.study.toml import Table
from fedomics.text import printable
from fedomics.transport.session import new_token
from fedomics.version import software

MOST_SITES = 200

_MOST_FILE_BYTES = 1 << 22


class Plan(Table):
    run: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    software: str
    study: Study
    sites: list[FileName] = Field(min_length=1, max_length=MOST_SITES)

    @classmethod
    def new(cls, study: Study, sites: Iterable[str]) -> Self:
        keys = {"run": new_token(), "software": software(), "study": study, "sites": [*sites]}
        plan = cls.checked(keys, "--sites", StudyError)
        for step in study.steps:
            step.check_sites(plan.sites)
        return plan

    @field_validator("sites")
    @classmethod
    def _distinct(cls, sites: list[str]) -> list[str]:
        check_distinct(sites, "site", reserved=[COMPENSATOR, "the hub"])
        if odd := [name for name in sites if printable(name) != name or "," in name]:
            raise ValueError(f"the name {odd[0]!r} has a comma or an invisible letter. Separate names with spaces.")
        return sorted(sites)

    @property
    def parties(self) -> list[str]:
        return sorted([*self.sites, *[COMPENSATOR] * self.terms.compensated])

    @cached_property
    def terms(self) -> Terms:
        digest = hashlib.sha256(json.dumps([self.run, self.software, self.sites]).encode()).hexdigest()
        return terms_of(self.study)._replace(plan_digest=digest)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.terms).encode()).hexdigest()


class Planned(Table):
    """A JSON file that holds a plan. Only the software that wrote it can take part in that run."""

    format: int = 1
    plan: Plan

    @classmethod
    def load(cls, path: Path, what: str) -> Self:
        try:
            with path.open("rb") as file:
                return cls.of(json.loads(file.read(_MOST_FILE_BYTES)), path.name)
        except OSError as error:
            raise FedomicsError(f"{path}: {error.strerror}. Give {what}.") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise FedomicsError(f"{path} is not {what}, or is not whole.") from None

    @classmethod
    def of(cls, keys: Any, source: str) -> Self:
        if (theirs := keys["plan"]["software"]) != software():
            raise FedomicsError(
                f"{source} was made by fedomics {printable(str(theirs))[:40]}, and this is {software()}. All parties "
                "must install the very same code: compare `fedomics --version`."
            )
        return cls.model_validate(keys)

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"
