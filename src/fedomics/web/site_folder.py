"""A site's folder as the page shows it. Each choice is a line in its `site.toml`, which the command line reads too."""

import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import tomli_w

from fedomics.checking import Verdict, check_site
from fedomics.errors import InputError
from fedomics.inputs import folder as files
from fedomics.inputs.cells import as_text, is_missing
from fedomics.inputs.review import Review
from fedomics.inputs.settings import Settings
from fedomics.inputs.sheet import spelled
from fedomics.inputs.sources import of_layer, open_source
from fedomics.storage import store
from fedomics.study.formula import Kind
from fedomics.study.schema import Study

_HEADING = "# Written by `fedomics ui`. It stays at this site.\n"
_MOST_SPELLINGS = 30


class Slot(NamedTuple):
    key: str  # under [files]
    title: str
    chosen: str


class Variable(NamedTuple):
    name: str
    kind: Kind
    column: str  # of the sheet, or ""
    spellings: list[tuple[str, int, str]]  # each one in that column, its count, and its level or ""


class SiteFolder:
    def __init__(self, path: Path, study: Study) -> None:
        self.path, self._study = path, study
        named = (entry for entry in files.entries(path) if entry.name.casefold() == files.SETTINGS)
        self._file = next(named, path / files.SETTINGS)

    def text(self) -> str:
        return self._file.read_text("utf-8-sig", "replace") if self._file.exists() else ""

    def settings(self) -> Settings:
        return files.read_settings(self.path)

    def entries(self) -> list[str]:
        return [entry.name for entry in files.entries(self.path) if entry != self._file]

    def slots(self) -> list[Slot]:
        named, slots = self.settings().files, []
        for matrix in self._study.matrices or [""]:
            kind = "counts" if self._study.takes(matrix) == "counts" else "intensities"
            chosen = of_layer(getattr(named, kind), matrix)
            slots.append(
                Slot(f"{kind}.{matrix}".rstrip("."), f"{kind.capitalize()}{matrix and ': '}{matrix}", chosen or "")
            )
        return [*slots, Slot("samples", "Sample sheet", named.samples or "")]

    def sheet(self) -> pd.DataFrame:
        """Empty if there is none that can be read. The checks say why."""
        rules, review = self._study.input_rules, Review()
        with review.at():
            source = open_source(self.path, rules)
            if found := source.sheet([*rules.variables, *rules.columns, *source.settings.columns], review):
                table = found.table.set_axis(as_text(found.table.columns), axis=1)
                return table.loc[:, ~table.columns.duplicated()]
        return pd.DataFrame()

    def variables(self, sheet: pd.DataFrame) -> Iterator[Variable]:
        rules, settings = self._study.input_rules, self.settings()
        sources = {settings.columns.get(column, column).casefold(): column for column in sheet}
        for name in dict.fromkeys([*rules.columns, *rules.samples.keep]):
            kind = rules.variables.get(name) or rules.columns.get(name, "within-site")
            column, spellings = sources.get(name.casefold(), ""), []
            if column and isinstance(kind, tuple):
                cells = as_text(sheet[column])
                counts = cells[~is_missing(cells)].value_counts().head(_MOST_SPELLINGS).sort_index()
                levels = spelled(counts.index, kind, settings.levels.get(name, {})).fillna("")
                spellings = list(zip(counts.index, counts, levels, strict=True))
            yield Variable(name, kind, column, spellings)

    def check(self) -> Verdict:
        """Reading a matrix is slow, so the verdict is kept until a file changes."""
        named = [self.path / slot.chosen for slot in self.slots() if slot.chosen]
        paths = [path for path in (*files.entries(self.path), *named) if path.exists()]
        paths += [inner for path in paths if path.is_dir() for inner in path.glob("*")]
        stamps = tuple((path, path.lstat().st_mtime_ns, path.lstat().st_size) for path in paths)
        return _check(self._study.model_dump_json(), self.path, stamps)

    def name_file(self, key: str, name: str) -> None:
        kind, _, matrix = key.partition(".")
        with self._editing() as keys:
            named = keys.setdefault("files", {})
            if matrix and not isinstance(named.get(kind), dict):
                named[kind] = {}
            _put(named[kind] if matrix else named, matrix or kind, name)

    def map_column(self, variable: str, column: str) -> None:
        namesakes = [name for name in self.sheet() if name.casefold() == variable.casefold()]
        with self._editing() as keys:
            mapped = {
                own: name for own, name in keys.get("columns", {}).items() if name != variable and own not in namesakes
            }
            if column and column not in namesakes:
                mapped |= {name: f"{name} (not used)" for name in namesakes} | {column: variable}
            _put(keys, "columns", mapped)

    def map_level(self, variable: str, spelling: str, level: str) -> None:
        with self._editing() as keys:
            _put(keys.setdefault("levels", {}).setdefault(variable, {}), spelling, level)

    def set_rules(self, exclude: list[str], policy: dict[str, str]) -> None:
        with self._editing() as keys:
            _put(keys, "exclude", exclude)
            keys["policy"] = keys.get("policy", {}) | policy

    def write(self, text: str) -> None:
        """Only valid settings are written."""
        try:
            Settings.checked(tomllib.loads(text), files.SETTINGS, InputError)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"this is not valid TOML: {error}") from None
        self._store(text)

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        keys = self.settings().model_dump(exclude_unset=True)
        yield keys
        settings = Settings.checked(keys, files.SETTINGS, InputError)
        self._store(_HEADING + tomli_w.dumps(settings.model_dump(exclude_unset=True)))

    def _store(self, text: str) -> None:
        """A file with comments of its own is kept beside the new one."""
        if "#" in self.text().removeprefix(_HEADING):
            backups = (self.path / f"{files.SETTINGS}.{number}.bak" for number in count(1))
            shutil.copy(self._file, next(path for path in backups if not path.exists()))
        store(self._file, text.encode())


def _put(table: dict[str, Any], key: str, value: object) -> None:
    table[key] = value
    if not value:
        del table[key]


@lru_cache(maxsize=8)
def _check(study: str, folder: Path, stamps: object) -> Verdict:
    return check_site(Study.model_validate_json(study), folder)
