"""Finding a site's files in its folder."""

import re
from collections.abc import Iterable, Iterator
from glob import glob
from pathlib import Path

from fedomics.errors import InputError, some
from fedomics.inputs import limits
from fedomics.inputs.formats.content import Location
from fedomics.inputs.formats.tables import ONE_SAMPLE
from fedomics.inputs.settings import Settings

SETTINGS = "site.toml"

# What programs call their tables. The first is for counts, the second for intensities, and the third for either.
_OWN_NAMES = (
    r".*merged\.gene_counts\.tsv.*",
    r"proteinGroups.*\.txt.*|.*pg_matrix\.tsv.*|combined_proteins?\.tsv.*",
    r".*\.h5ad|.*\.gct(\.\w+)?|.*series_matrix\.txt.*",
)
_BY_PRODUCTS = (".summary", ".jcounts", ".log", ".md5", ".bak", "~")
_DEEPEST = 3


def read_settings(folder: Path) -> Settings:
    """A policy must never be overlooked because an editor added to its name."""
    for path in sorted(entries(folder), key=lambda path: len(path.name)):
        if path.name.casefold() == SETTINGS:
            return Settings.read(path, InputError)
        if path.name.casefold() in ("site.toml.txt", "site.toml.toml", "sites.toml", "policy.toml"):
            raise InputError(f"{path.name} would be ignored. Rename it to site.toml.")
    return Settings()


def entries(folder: Path) -> list[Path]:
    """Without hidden files, such as `.fedomics`, and those that programs leave beside a table."""
    try:
        paths = sorted(folder.iterdir())
    except PermissionError:
        raise InputError(f"you may not read the folder {folder}") from None
    except OSError:
        raise InputError(
            f"{folder} is not a folder. Give a folder that holds the matrix and the sample sheet."
        ) from None
    return [path for path in paths if not path.name.startswith((".", "~$")) and not path.name.endswith(_BY_PRODUCTS)]


def find(folder: Path, stem: str, named: str | None) -> Location | None:
    """What `site.toml` names, or else the one file or folder that is called `stem`."""
    if named:
        return _named(folder, stem, named)
    found = [path for path in entries(folder) if f"{path.name}.".casefold().startswith(f"{stem.casefold()}.")]
    return _only(folder, stem, [path for path in found if not path.is_dir()] or found * stem.endswith("counts"))


def find_by_own_name(folder: Path, kinds: Iterable[str]) -> Location | None:
    """A matrix, or the files of single samples, as their program named them."""
    paths = entries(folder)
    for kind in kinds:
        pattern = re.compile(f"{_OWN_NAMES[kind != 'counts']}|{_OWN_NAMES[2]}", re.IGNORECASE)
        found = [
            path for path in paths if pattern.fullmatch(path.name) and not path.name.casefold().startswith("samples.")
        ]
        # For sequencing, a series matrix only describes the samples.
        if location := _only(folder, kind, [path for path in found if "series_matrix" not in path.name] or found):
            return location
        if kind == "counts" and (files := tuple(path for path in _walk(folder) if _is_of_one_sample(path.name))):
            return Location(folder, "the samples' files", files=files)
    return None


def _is_of_one_sample(name: str) -> bool:
    return bool(ONE_SAMPLE.fullmatch(name)) or "htseq" in name.casefold()


def how_to_name(stem: str, problem: str) -> str:
    key = ".".join(reversed(stem.rsplit(".", 1)))
    return (
        f'the folder needs one file named {stem}.*, and {problem}. To choose, put {key} = "FILE" under [files] in '
        "site.toml."
    )


def _only(folder: Path, stem: str, found: list[Path]) -> Location | None:
    if len(found) > 1:
        raise InputError(how_to_name(stem, f"several files could be it: {some(path.name for path in found)}"))
    return _location(found[0], found[0].relative_to(folder).as_posix()) if found else None


def _named(folder: Path, stem: str, named: str) -> Location:
    file, _, part = named.rpartition("#")
    try:
        if (folder / named).exists():
            return _location(folder / named, named)
        if file and (folder / file).is_file():
            return Location(folder / file, named, part)
        matches = sorted(folder / name for name in glob(named, root_dir=folder))  # noqa: PTH207 (it may be absolute)
    except (OSError, ValueError):
        matches = []
    if not matches:
        raise InputError(f"site.toml: `{stem}` under [files] names {named!r}, and there is no such file")
    if not stem.endswith("counts") and len(matches) == 1:
        return _location(matches[0], named)
    fixed = re.split(r"[*?\[]", named)[0].rpartition("/")[0]
    return Location(folder / fixed, named, files=tuple(path for match in matches for path in _walk(match)))


def _location(path: Path, name: str) -> Location:
    return Location(path, name, files=tuple(_walk(path)) if path.is_dir() else ())


def _walk(path: Path, depth: int = 0) -> Iterator[Path]:
    if path.is_dir():
        inside = entries(path) if depth < _DEEPEST else []
        limits.check_shape(0, len(inside))
        for entry in inside:
            yield from _walk(entry, depth + 1)
    elif path.is_file() or not path.exists():  # a broken link is reported when it is read
        yield path
