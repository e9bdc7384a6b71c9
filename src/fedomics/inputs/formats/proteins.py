"""The protein tables of MaxQuant, FragPipe and DIA-NN: one quantity per sample, without decoys and contaminants."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_text
from fedomics.inputs.formats.content import Content, flat, headings, indexed_by
from fedomics.study.toml import suggest


class _Program(NamedTuple):
    name: str
    marks: tuple[str, ...]  # headings that only its table has together
    ids: tuple[str, ...]  # the first that is present
    heading: str  # of a sample's column; {} stands for the quantities
    quantities: tuple[str, ...]  # the preferred first


_MAXQUANT = _Program(
    "MaxQuant",
    ("protein ids",),
    ("Majority protein IDs", "Protein IDs"),
    r"(?P<quantity>{}) (?!peptides$)(?P<sample>.+)",
    (
        "LFQ intensity",
        "Reporter intensity corrected",
        "Intensity",
        "iBAQ",
        "Reporter intensity count",
        "Reporter intensity",
    ),
)
_FRAGPIPE = _Program(
    "FragPipe",
    ("protein", "protein id", "protein probability"),
    ("Protein ID",),
    r"(?!(?:Combined|Summarized|Total|Unique|Razor) (?:\w+ )?Intensity$)(?P<sample>.+?) (?P<quantity>{})",
    (
        *("MaxLFQ Intensity", "MaxLFQ Razor Intensity", "Intensity", "Razor Intensity", "Unique Intensity"),
        *("Total Intensity", "MaxLFQ Unique Intensity", "MaxLFQ Total Intensity"),
    ),
)
_DIANN_ANNOTATION = r"Protein (Group|Ids|Names)|Genes|First Protein Description|N (\w+ )?Sequences"
_DIANN = _Program(
    "DIA-NN", ("protein group", "genes"), ("Protein Group",), rf"(?!(?:{_DIANN_ANNOTATION})$)(?P<sample>.+)", ()
)

_FLAGS = {
    "reverse": "a decoy",
    "decoy": "a decoy",
    "potential contaminant": "a contaminant",
    "contaminant": "a contaminant",
    "only identified by site": "only identified by a modified site",
}
_PREFIXES = {r"rev_|decoy_": "a decoy", r"con__|contam_|(sp\|)?(cont_|crap-)": "a contaminant"}
_NAMING_COLUMNS = ("protein", "protein group", "protein ids", "majority protein ids")


def as_protein_table(
    table: pd.DataFrame, listed: Collection[str], quantity: str | None, feature_id: str | None
) -> Content | None:
    """None if it is not one of these programs' tables. `listed` are the sheet's ids."""
    names = headings(table)
    folded = [_spaced(name).casefold() for name in names]
    present = {name.removeprefix("majority ") for name in folded}
    program = next((known for known in (_MAXQUANT, _FRAGPIPE, _DIANN) if present.issuperset(known.marks)), None)
    if program is None or not (found := _quantities(program, names)):
        return None
    if program is _DIANN and "precursor id" in present:
        raise InputError("this is DIA-NN's report of precursors. Give its protein table, report.pg_matrix.tsv.")
    # The sheet may name its samples by whole headings, and so tells the quantity.
    headed = {name: {at: names[at] for at in own} for name, own in found.items()}
    found = {name: own for name, own in headed.items() if not set(own.values()).isdisjoint(listed)} or found
    chosen = _choose(program, found, quantity)

    whole = flat(table)
    reasons = np.full(len(whole), "", object)
    for place, name in enumerate(folded):
        if name in _FLAGS:
            reasons[as_text(whole.iloc[:, place]).str.lower().isin(("+", "'+", "true"))] = _FLAGS[name]
        for prefix, reason in _PREFIXES.items() if name in _NAMING_COLUMNS else ():
            reasons[as_text(whole.iloc[:, place]).str.match(f"(?:{prefix})", case=False)] = reason
    ids = feature_id or next(names[folded.index(name.casefold())] for name in program.ids if name.casefold() in folded)
    index = indexed_by(whole, ids, "feature_id").index
    places, samples = zip(*found[chosen].items(), strict=True)
    values = whole.iloc[:, list(places)].set_axis(index, axis=0).set_axis(list(samples), axis=1)

    kept = reasons == ""
    notes = [f"took the {chosen!r} columns, of {some(found)} (`quantity` in site.toml)"] * (len(found) > 1)
    notes += [f"left out {count:,} rows: each is {reason}" for reason, count in Counter(reasons[~kept]).items()]
    gone = ~kept & ~index.isin(index[kept]) & (index != "")
    left_out = dict(zip(index[gone].tolist(), reasons[gone].tolist(), strict=True))
    return Content(
        values[kept], program.name, "intensities", zero_is_missing=True, left_out=left_out, notes=tuple(notes)
    )


def _spaced(heading: str) -> str:
    """A table that went through R has dots or underscores for spaces."""
    return heading.replace(".", " ").replace("_", " ")


def _quantities(program: _Program, names: list[str]) -> dict[str, dict[int, str]]:
    """For each quantity, the places of its columns and their samples."""
    spelled = {quantity.casefold(): quantity for quantity in program.quantities}
    heading = re.compile(program.heading.format("|".join(sorted(spelled, key=len, reverse=True))), re.IGNORECASE)
    found: dict[str, dict[int, str]] = {}
    for place, name in enumerate(names):
        if match := heading.fullmatch(_spaced(name)):
            quantity = spelled[match["quantity"].casefold()] if spelled else ""
            found.setdefault(quantity, {})[place] = name[slice(*match.span("sample"))]
    return found


def _choose(program: _Program, found: dict[str, dict[int, str]], quantity: str | None) -> str:
    if quantity is None or not program.quantities:
        return next((name for name in program.quantities if name in found), "")
    for name in found:
        if name.casefold() == quantity.casefold():
            return name
    raise InputError(
        f"there are no {quantity!r} columns, which `quantity` in site.toml names. {suggest(quantity, found)}"
    )
