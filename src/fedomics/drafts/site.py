"""A first `site.toml`. A guess that could put a patient in the wrong group is written as a comment."""

import tomli_w

from fedomics.drafts.survey import Survey
from fedomics.inputs.cells import as_text, is_missing
from fedomics.inputs.sample_ids import likely_pairs
from fedomics.inputs.sheet import spelled
from fedomics.study.rules import InputRules
from fedomics.study.toml import key, nearest, quoted

_MOST_LEVELS = 20


def draft_site(found: Survey, rules: InputRules | None) -> str:
    """What the folder's own `site.toml` says, if it has one, is kept."""
    settings, sheet = found.settings, found.sheet
    listed, present = {*sheet.index, *settings.exclude}, {*found.samples, *settings.exclude}
    unlisted = [name for name in found.samples if name not in listed]
    absent = [id_ for id_ in sheet.index if id_ not in present]
    pairs = likely_pairs(unlisted, absent)
    strays = [name for name in (*unlisted, *absent) if name not in pairs and name not in pairs.values()]

    keys = settings.model_dump(
        exclude_defaults=True, exclude={"files", "rename", "columns", "levels", "policy", "peers"}
    )
    lines = [
        "# A draft. It stays at this site. Remove the # before each guess that is right.",
        tomli_w.dumps(keys).strip(),
    ]
    if 0 < len(strays) < len(sheet) / 2:
        lines.append(
            f"# exclude = [{', '.join(map(quoted, [*settings.exclude, *strays]))}]  # in only one of the files"
        )
    files = settings.files.model_dump(exclude_none=True)
    lines += _table("files", {name: path for name, path in files.items() if isinstance(path, str)}, {})
    for name, layers in files.items():
        lines += _table(f"files.{name}", layers, {}) if isinstance(layers, dict) else []
    guesses = {name: pairs.get(name, "its id in the sheet") for name in unlisted if absent}
    lines += _table("rename", settings.rename, guesses)

    columns, guessed = settings.columns, _guess_columns(found, rules) if rules else {}
    lines += _table("columns", columns, guessed)
    sources = {name.casefold(): name for name in sheet.columns} | {
        v.casefold(): k for k, v in (guessed | columns).items()
    }
    variables = rules.variables if rules else {}
    for name in dict.fromkeys([*(rules.columns if rules else ()), *settings.levels]):
        levels, known, unknown = variables.get(name), settings.levels.get(name, {}), {}
        if isinstance(levels, tuple) and (column := sources.get(name.casefold())) in sheet.columns:
            cells = as_text(sheet.iloc[:, list(sheet.columns).index(column)]).unique()
            cells = cells[spelled(cells, levels, known).isna() & ~is_missing(cells)][:_MOST_LEVELS]
            unknown = {cell: nearest(cell, levels) or " or ".join(levels) for cell in cells}
        lines += _table(f"levels.{key(name)}", known, unknown)

    lines += _table("peers", settings.peers, {})
    lines += ["", "[policy]", tomli_w.dumps(settings.policy.model_dump(exclude_none=True))]
    return "\n".join(lines)


def _guess_columns(found: Survey, rules: InputRules) -> dict[str, str]:
    """For each variable that the sheet lacks, the column that holds its levels, or else has the nearest name."""
    guesses: dict[str, str] = {}
    mapped = found.settings.columns
    sheet = found.sheet.loc[:, ~found.sheet.columns.duplicated()]
    wanted = {name.casefold() for name in rules.variables}
    present = {name.casefold() for name in (*sheet.columns, *mapped.values())}
    for name, kind in rules.columns.items():
        if name.casefold() not in present:
            free = [column for column in sheet if column not in (*mapped, *guesses) and column.casefold() not in wanted]
            holders = [
                c for c in free if isinstance(kind, tuple) and spelled(as_text(sheet[c]), kind, {}).notna().any()
            ]
            guesses[nearest(name, holders or free) or next(iter(holders), f"your column for {name}")] = name
    return guesses


def _table(name: str, known: dict[str, str], guesses: dict[str, str]) -> list[str]:
    entries = [f"{key(left)} = {quoted(right)}" for left, right in known.items()]
    entries += [f"# {key(left)} = {quoted(right)}" for left, right in guesses.items()]
    return ["", f"[{name}]", *entries] if entries else []
