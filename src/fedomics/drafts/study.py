"""A first study file. It goes to other hospitals, so it names no sample, and no level that could be a patient."""

import re

import numpy as np
import pandas as pd

from fedomics.drafts.survey import Survey
from fedomics.errors import InputError
from fedomics.inputs.cells import as_text, is_missing, without_point_zero, without_versions
from fedomics.inputs.numbers import as_numbers
from fedomics.inputs.sheet import with_study_names
from fedomics.study.formula import SITE, Kind
from fedomics.study.steps import NORM_FACTOR, Testing
from fedomics.study.toml import key, quoted

_MOST_LEVELS, _FEWEST_PER_LEVEL, _LONGEST_LEVEL = 8, 2, 60
_LOCAL = re.compile(
    r"batch|plex|patient|donor|subject|individual|name|(?<![a-z])(plate|lane|run|pair|id)(?![a-z])", re.I
)
_TESTED = re.compile(r"condition|group|treat|disease|diagnos|status|respon|tissue|type|dex|^arm", re.I)
_PERSONAL = re.compile(r"(?<![a-z])(date|birth|dob|address|zip|post_?code)(?![a-z])", re.I)
_REFERENCE = re.compile(
    r"control|ctrl|normal|healthy|untr|wt$|wild|vehicle|mock|baseline|no$|non|intact|false|0$", re.I
)
_DATE = r"\d{4}-\d\d-\d\d.*|\d+[/.]\d+[/.]\d+|[A-Z][a-z]{2} \d\d \d{4}"


def draft_study(found: Survey) -> str:
    sheet = with_study_names(found.sheet, found.settings).drop(index=found.settings.exclude, errors="ignore")
    usable = ~sheet.columns.str.casefold().duplicated() & ~sheet.columns.str.contains(r"[`\x00-\x1f]")
    sheet = sheet.loc[:, usable & ~sheet.columns.str.casefold().isin(("", SITE, NORM_FACTOR))]
    least = found.settings.policy.smallest_group
    variables = {name: kind for name, cells in sheet.items() if (kind := _kind(name, cells, least))}
    factors = [name for name, kind in variables.items() if isinstance(kind, tuple)]
    tested = max(factors, key=lambda name: bool(_TESTED.search(name)), default=None)

    lines = [
        "# A draft, from one site's folder. Read it before you send it to the others.",
        f"name = {quoted(found.name or 'study')}",
        "",
        "[variables]  # a factor's first level is the reference; add the levels that only other sites have",
        *(f"{key(name)} = {_written(kind)}" for name, kind in variables.items()),
    ]
    if tested and is_missing(as_text(sheet[tested])).any():
        lines += ["", "[samples]", "# drop_missing = true  # some samples here have no value for the tested variable"]
    if features := _features(found):
        lines += ["", "[features]", *features]
    if found.takes == "unlogged":
        lines += _step("log", "log2")
    if tested:
        term = tested if tested.isidentifier() else f"`{tested}`"
        lines += _step("test", "edger-lrt" if found.takes == "counts" else "limma")
        lines.append(f"formula = {quoted(f'~ site + {term}')}  # add the variables to adjust for")
        reference, *others = tuple(variables[tested])
        for level, name in zip(others, _test_names(others), strict=True):
            test = f"term = {quoted(term)}, level = {quoted(level)}, versus = {quoted(reference)}"
            lines.append(f"tests.{key(name)} = {{ {test} }}")
    else:
        lines += _step("logcpm", "logcpm") * (found.takes == "counts") + _step("correction", "remove-batch-effect")
        lines += ['batch = "site"', 'keep = "~ 1"  # add the variables whose effects must stay']
    return "\n".join([*lines, ""])


def _kind(name: str, cells: pd.Series, min_group: int) -> Kind | None:
    """None for a column that tells samples apart by name, or not at all."""
    text = without_point_zero(as_text(cells))
    text = text[~is_missing(text)]
    sizes = text.str.casefold().value_counts()
    if len(sizes) < 2 or _PERSONAL.search(name) or text.str.fullmatch(_DATE).any():
        return None
    if _LOCAL.search(name):
        return "within-site" if len(sizes) < len(text) else None
    if len(sizes) > 2 and _are_numbers(text) and not (_TESTED.search(name) and len(sizes) <= _MOST_LEVELS):
        return "number"
    common = sizes[sizes >= (_FEWEST_PER_LEVEL if _TESTED.search(name) else max(min_group, _FEWEST_PER_LEVEL))]
    if len(sizes) > _MOST_LEVELS or len(common) < 2 or text.str.len().max() > _LONGEST_LEVEL:
        return "within-site" if len(sizes) < len(text) else None
    levels = {cell.casefold(): cell for cell in reversed(text.tolist()) if cell.casefold() in common}
    return tuple(sorted(levels.values(), key=lambda level: (not _REFERENCE.match(level), level.casefold())))


def _are_numbers(text: pd.Index) -> bool:
    try:
        as_numbers(text.to_frame())
    except InputError:
        return False
    return True


def _written(kind: Kind) -> str:
    return f"[{', '.join(map(quoted, kind))}]" if isinstance(kind, tuple) else quoted(kind)


def _features(found: Survey) -> list[str]:
    plain, lines = without_versions(found.features), []
    if not plain.equals(found.features):
        lines.append("strip_versions = true  # other sites may have other versions of these ids")
    if plain.has_duplicates:
        rule = "sum" if found.takes == "counts" else "first"
        lines.append(f'duplicates = "{rule}"  # some ids here are on several rows')
    zeros = np.any(found.values == 0) and not found.content.zero_is_missing
    if zeros and (
        found.takes == "unlogged" or (found.takes == "logs" and not np.any(found.values[found.values != 0] < 4))
    ):
        lines.append('zeros = "missing"  # or "values", if they were measured')
    return lines


def _step(name: str, method: str) -> list[str]:
    return ["", "[[steps]]", f'name = "{name}"', f'method = "{method}"']


def _test_names(levels: list[str]) -> list[str]:
    """They name files."""
    names = [re.sub(r"\W+", "-", level.casefold()).strip("-")[:40] for level in levels]
    taken = ("", *Testing.other_tables)
    return [
        f"{name}-{n}".lstrip("-") if name in taken or names.count(name) > 1 else name for n, name in enumerate(names, 1)
    ]
