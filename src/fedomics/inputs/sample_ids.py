"""Telling which of the sheet's samples a column or file belongs to, when programs name them by their paths."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from fedomics.errors import some
from fedomics.inputs.cells import as_text, folded
from fedomics.study.toml import quoted

_EXTENSION = re.compile(
    r"(\.(bam|sam|cram|d|raw|mzml|wiff|dia|sf|results|txt|tsv|csv|tab|counts?|htseq|gct))+(\.(gz|bz2|xz|zst|zip))?$",
    re.IGNORECASE,
)
_PROGRAMS_PART = re.compile(
    r"[._-]?(Aligned\.(\w+\.)?out.*|ReadsPerGene\.out)$"
    r"|((^|[._-])(rna_seq\.\w*star_gene_counts|quant|genes|isoforms|abundance|htseq|(feature)?counts?|gene_reads"
    r"|sorted|markdup|dedup|salmon|kallisto))+$",
    re.IGNORECASE,
)
_MOST_HINTS = 200


def _spellings(name: str) -> tuple[str, ...]:
    """The likeliest first.

    >>> _spellings("bams/run7/S1_Aligned.sortedByCoord.out.bam")[:3]
    ('S1', 'run7', 'run7')
    """
    *folders, file = re.split(r"[/\\]", name.rstrip("/\\"))
    if not _EXTENSION.search(file) and len(folders) < 2:
        return (name, "", "", "", "")
    stem, folder = _EXTENSION.sub("", file), "".join(folders[-1:])
    return _PROGRAMS_PART.sub("", stem), _PROGRAMS_PART.sub("", folder), folder, stem, file


def match_ids(names: Sequence[str], listed: Collection[str], rename: Mapping[str, str]) -> list[str]:
    """Each name's id among those `listed`. Failing that, its shortest form that no other name has."""
    exact = set(listed)
    if not rename and exact.issuperset(names):
        return list(names)
    forms = [(folded(form), id_) for id_ in exact for form in {id_, _spellings(id_)[0]} if form]
    owners = Counter(form for form, _ in set(forms))
    loose = {form: id_ for form, id_ in forms if owners[form] == 1}
    spellings = [_spellings(name) for name in names]
    times = Counter(form for own in spellings for form in set(own))

    def match(name: str, own: tuple[str, ...]) -> str:
        distinct = [form for form in own if form and times[form] == 1]
        for form in (name, *distinct):
            if form in rename or form in exact:
                return rename.get(form, form)
        alike = (loose.get(folded(form)) for form in (name, *distinct))
        return next(filter(None, alike), distinct[0] if distinct else name)

    return list(map(match, names, spellings))


def samples_are_rows(table: pd.DataFrame, listed: Collection[str], rename: Mapping[str, str]) -> bool:
    """Whether `listed` ids fill more of the rows than of the columns. Numbered samples also match some Entrez ids."""
    if set(listed).issuperset(table.columns.tolist()):
        return False
    rows = as_text(table.index).str.lower()
    found = rows[rows.isin([name.lower() for name in (*listed, *rename)])]
    if found.empty or (found.str.isdigit().all() and 2 * len(found) < len(rows)):
        return False
    columns = pd.Index(match_ids(as_text(table.columns).tolist(), listed, rename), dtype=str)
    named = columns.isin([*listed, *map(_as_r_would, listed)]).sum()
    return bool(len(found) * len(columns) > named * len(rows))


def likely_pairs(unlisted: Sequence[str], absent: Sequence[str]) -> dict[str, str]:
    """Names that R has rewritten, or that hold exactly one of the absent ids. Only ever offered, never applied."""
    as_r_would = {_as_r_would(id_): id_ for id_ in absent}
    pairs = {name: as_r_would[name] for name in unlisted if name in as_r_would}
    words = {id_: _words(id_) for id_ in absent[:_MOST_HINTS]}
    for name in unlisted[:_MOST_HINTS]:
        own = _words(name)
        if name not in pairs and len(found := [i for i, text in words.items() if text in own or own in text]) == 1:
            pairs[name] = found[0]
    times = Counter(pairs.values())
    return {name: id_ for name, id_ in pairs.items() if times[id_] == 1}


def mismatch(absent: Sequence[str], unlisted: Sequence[str]) -> str:
    lines = ["the sample ids do not match the sheet's."]
    if absent:
        lines.append(f"  Only in the sheet: {some(absent, 10)}.")
    if unlisted:
        lines.append(f"  Only in the matrix: {some(unlisted, 10)}.")
    pairs = likely_pairs(unlisted, absent)
    if rewritten := [name for name, id_ in pairs.items() if name == _as_r_would(id_)]:
        lines.append(f"  R has probably rewritten {pairs[rewritten[0]]!r} as {rewritten[0]!r} (check.names).")
    lines.append("  Use the same ids in both, or list those to leave out under `exclude` in site.toml.")
    if absent and unlisted:
        shown = list((pairs or {unlisted[0]: "its id in the sheet"}).items())[:10]
        lines += ["  Or pair them there:", "  [rename]", *(f"  {quoted(name)} = {quoted(id_)}" for name, id_ in shown)]
    return "\n".join(lines)


def _as_r_would(name: str) -> str:
    return re.sub(r"^(?=[\d_])", "X", re.sub(r"[^\w.]", ".", name))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", f" {name.casefold()} ")
