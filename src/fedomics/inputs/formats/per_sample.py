"""A folder with a file per sample, from STAR, HTSeq, featureCounts, the GDC, Salmon, kallisto or RSEM."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs import limits
from fedomics.inputs.cells import as_numbers, as_text, is_summary_row
from fedomics.inputs.formats import gct
from fedomics.inputs.formats.content import Content, Location
from fedomics.inputs.formats.delimited import cells_of, parse_delimited, separator_of
from fedomics.inputs.formats.tables import QUANTIFIERS
from fedomics.inputs.formats.transcripts import to_genes
from fedomics.inputs.formats.unpacking import PACKED, read_start, read_text_bytes
from fedomics.inputs.review import Review
from fedomics.inputs.sample_ids import match_ids
from fedomics.inputs.settings import Settings
from fedomics.stats.arrays import Floats
from fedomics.stats.threads import WORKERS

_PLAIN, _SALMON_GENES = "HTSeq", "Salmon genes"  # the first is any table of ids and one column of counts
_STRANDS = ("unstranded", "forward", "reverse")
_COLUMNS = {name: marks[-3:] for name, marks in QUANTIFIERS.items()}
_COLUMNS |= {"STAR": _COLUMNS["GDC"], _SALMON_GENES: _COLUMNS["Salmon"]}
_FILE_NAME = re.compile(
    rf".*\.(sf|results|tab|tsv|txt|csv|counts?|htseq|gct)({'|'.join(map(re.escape, PACKED))})?", re.IGNORECASE
)
_NOT_SAMPLES = re.compile(r"SJ\.out\.tab|\.summary|^(samples|tx2gene|ambig_info|flenDist|MANIFEST)\.", re.IGNORECASE)
_WHOLE = re.compile(r"\d+(\.0*)?")


class _File(NamedTuple):
    path: Path
    name: str
    program: str
    header: bytes  # to put in front, where the program writes none


def find_samples(where: Location) -> list[_File]:
    """The files of one program. Its logs and other by-products are passed over."""
    found: dict[str, list[_File]] = {}
    for path in where.files:
        if _FILE_NAME.fullmatch(path.name) and not _NOT_SAMPLES.search(path.name):
            name = path.relative_to(where.path).as_posix()
            try:
                program, header = _sniff(path)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            if program:
                found.setdefault(program, []).append(_File(path, name, program, header))
    for second_best, best in (("RSEM isoforms", "RSEM"), (_SALMON_GENES, "Salmon"), *((_PLAIN, p) for p in _COLUMNS)):
        if best in found:
            found.pop(second_best, None)
    if len(found) > 1:
        raise InputError(
            f"there are files from {some(found)}. To choose, put a pattern such as "
            'counts = "FOLDER/*/quant.sf" under [files] in site.toml.'
        )
    return next(iter(found.values()), [])


def read_samples(
    where: Location, settings: Settings, tx2gene: Callable[[], pd.Series | None], review: Review
) -> Content | None:
    """Each column is headed by its file's path. None if a file has a problem; `review` then has each."""
    files = find_samples(where)
    if not files:
        raise InputError("there is no file from STAR, HTSeq, featureCounts, the GDC, Salmon, kallisto or RSEM in it")
    names = match_ids([file.name for file in files], settings.exclude, settings.rename)
    skipped = [name for name in names if name in settings.exclude]
    files = [file for file, name in zip(files, names, strict=True) if name not in skipped]
    if not files:
        raise InputError("every sample is under `exclude` in site.toml")
    if (stacked := _stack(files, review)) is None:
        return None

    first, values = stacked
    program, ids = files[0].program, first.index
    tables = [pd.DataFrame(one.T, ids, [file.name for file in files], copy=False) for one in values]
    if program == _PLAIN:
        content = Content(tables[0], program)
    elif program in ("STAR", "GDC"):
        strand, note = _strand(values[:, :, ~is_summary_row(ids)].sum(axis=2), files, settings.strand)
        content = Content(tables[_STRANDS.index(strand)], program, notes=(note,))
    elif program in ("RSEM", _SALMON_GENES) or settings.keep_transcripts:
        content = Content(tables[2], program, lengths=tables[0])
    else:
        genes = tx2gene()
        content = to_genes(tables[0], tables[1], tables[2], first.get("gene_id") if genes is None else genes, program)
    return replace(content, kind="counts", format=f"{len(files):,} {program} files", skipped=tuple(skipped))


def _sniff(path: Path) -> tuple[str | None, bytes]:
    start = read_start(path)
    lines = start.decode("utf-8-sig", "replace").splitlines()
    lines = [line for line in lines if line.strip() and not re.match(r'"?#(?!gene\t)', line)][:4]
    if gct.START.match(start) and lines:
        return _PLAIN if re.findall(r"\d+", lines[0])[1:2] == ["1"] else None, b""
    if len(lines) < 2 or "\0" in lines[0]:
        return None, b""
    separator = separator_of(lines[0])
    top, row = cells_of(lines[0], separator), cells_of(lines[1], separator)
    if program := next((name for name, marks in QUANTIFIERS.items() if set(marks) <= set(top)), None):
        return _SALMON_GENES if program == "Salmon" and ".genes." in path.name else program, b""
    if top[0] == "N_unmapped" and len(top) == 4:
        return "STAR", separator.join(["gene", *_COLUMNS["STAR"]]).encode() + b"\n"
    is_count = [bool(_WHOLE.fullmatch(cell)) for cell in row]
    if top[0] == "Geneid" and "Length" in top:
        return _PLAIN if sum(is_count[6:]) <= 1 else None, b""
    if len(row) < 2 or not is_count[-1] or any(is_count[1:-1]):
        return None, b""
    header = separator.join(["gene", *["about"] * (len(top) - 2), "count"]).encode() + b"\n"
    return _PLAIN, header if _WHOLE.fullmatch(top[-1]) else b""


def _read(file: _File) -> tuple[pd.DataFrame, Floats]:
    data = read_text_bytes(file.path)
    if gct.START.match(data):
        table = gct.parse_gct(data, None).table
    else:
        columns = _COLUMNS.get(file.program, ("count",) if file.header else ())
        whole = file.header + bytes(data).removeprefix(b"\xef\xbb\xbf") if file.header else data
        table = parse_delimited(whole, columns, as_text=False)
    table.index = as_text(table.index)
    return table, as_numbers(table.iloc[:, -1:] if file.program == _PLAIN else table[list(_COLUMNS[file.program])]).T


def _stack(files: Sequence[_File], review: Review) -> tuple[pd.DataFrame, Floats] | None:
    """The first file, and all files' numbers in its order as [columns, samples, features]."""
    try:
        first, numbers = _read(files[0])
    except InputError as error:
        raise InputError(f"{files[0].name}: {error}") from None
    limits.check_shape(len(first), len(files))
    values = np.empty((len(numbers), len(files), len(first)))

    def fill(sample: int) -> str | None:
        try:
            table, own = _read(files[sample]) if sample else (first, numbers)
            values[:, sample] = own if table.index.equals(first.index) else own[:, _order(table.index, first, files[0])]
            if files[sample].program != _PLAIN and (wrong := ~(own >= 0).all(axis=0)).any():
                raise InputError(f"a number is missing or negative for {some(table.index[wrong])}. Copy it again.")
        except InputError as error:
            return f"{files[sample].name}: {error}"
        return None

    # Threads of its own, because reading one file may use the shared ones.
    with ThreadPoolExecutor(WORKERS) as threads:
        problems = list(filter(None, threads.map(fill, range(len(files)))))
    for problem in problems:
        review.problem(problem)
    return None if problems else (first, values)


def _order(ids: pd.Index, first: pd.DataFrame, file: _File) -> np.ndarray:
    differing = first.index.symmetric_difference(ids)
    if len(differing) or ids.has_duplicates or first.index.has_duplicates:
        raise InputError(
            f"it lists {len(ids):,} features and {file.name} lists {len(first):,}; they differ in "
            f"{some(differing, 3) or 'repeated ids'}. A missing row is not a count of zero: copy the file again, or "
            "count all samples with one annotation."
        )
    return ids.get_indexer(first.index)


def _strand(totals: Floats, files: Sequence[_File], setting: str) -> tuple[str, str]:
    """Which column to take, and a note. `totals` is [strands, samples], of the reads in genes."""
    names = np.array([file.name for file in files])[totals[1:].any(axis=0)]
    forward, reverse = totals[1:, totals[1:].any(axis=0)]
    share = forward / (forward + reverse)
    fits = {"unstranded": np.abs(share - 0.5) < 0.2, "forward": share > 0.8, "reverse": share < 0.2}
    evidence = (
        f"{share.min():.0%} to {share.max():.0%} of reads are on the forward strand" if len(share) else "no reads"
    )
    if setting != "auto":
        if setting != "unstranded" and (wrong := fits["reverse" if setting == "forward" else "forward"]).any():
            raise InputError(
                f'strand = "{setting}" in site.toml would lose most reads of {some(names[wrong], 3)}: {evidence}. '
                'Mend or remove that line; "unstranded" suits any library.'
            )
        strand = setting
    elif files[0].program == "GDC":  # its own TPM come from that column, whatever the library
        strand = "unstranded"
    elif not (strand := next((name for name, fit in fits.items() if fit.all()), "")):
        raise InputError(
            f'the samples do not agree on a strand: {evidence}. Put strand = "unstranded", which suits any library, '
            'or "forward" or "reverse" in site.toml.'
        )
    return strand, f"took the {strand} counts (`strand` in site.toml): {evidence}"
