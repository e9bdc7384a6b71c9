"""A folder with a file per sample, from STAR, HTSeq, featureCounts, the GDC, Salmon, kallisto or RSEM."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from fedomics.errors import InputError, located, some
from fedomics.inputs import limits
from fedomics.inputs.cells import as_text, is_summary_row
from fedomics.inputs.formats import gct
from fedomics.inputs.formats.content import Content, Location, feature_ids
from fedomics.inputs.formats.delimited import parse_delimited
from fedomics.inputs.formats.sample_files import COLUMNS, PLAIN, SALMON_GENES, SampleFile, find_samples
from fedomics.inputs.formats.transcripts import to_genes
from fedomics.inputs.formats.unpacking import read_text_bytes
from fedomics.inputs.numbers import as_numbers
from fedomics.inputs.review import Review
from fedomics.inputs.sample_ids import match_ids
from fedomics.inputs.settings import Settings
from fedomics.stats.arrays import Floats
from fedomics.stats.threads import WORKERS

_STRANDS = ("unstranded", "forward", "reverse")


def read_samples(
    where: Location, settings: Settings, feature_id: str | None, tx2gene: Callable[[], pd.Series | None], review: Review
) -> Content | None:
    """Each column is headed by its file's path. None if a file has a problem; `review` then has each."""
    files = find_samples(where)
    if not files:
        raise InputError("there is no file from STAR, HTSeq, featureCounts, the GDC, Salmon, kallisto or RSEM in it")
    taken, suffixes = {file.path for file in files}, {file.path.suffix for file in files}
    if files[0].program == PLAIN:  # nothing but their content tells these from by-products
        others = [path.name for path in where.files if path not in taken and path.suffix in suffixes]
        if others:
            review.note(f"passed over {some(others)}: a sample's file has ids and one column of whole numbers")
    names = match_ids([file.name for file in files], settings.exclude, settings.rename)
    skipped = [name for name in names if name in settings.exclude]
    files = [file for file, name in zip(files, names, strict=True) if name not in skipped]
    if not files:
        raise InputError("every sample is under `exclude` in site.toml")
    if (stacked := _stack(files, review)) is None:
        return None

    first, values = stacked
    program = files[0].program
    ids = feature_ids(first, feature_id)
    tables = [pd.DataFrame(one.T, ids, [file.name for file in files], copy=False) for one in values]
    if program == PLAIN:
        content = Content(tables[0], program)
    elif program in ("STAR", "GDC"):
        strand, note = _strand(values[:, :, ~is_summary_row(first.index)].sum(axis=2), files, settings.strand)
        content = Content(tables[_STRANDS.index(strand)], program, notes=(note,))
    elif program in ("RSEM", SALMON_GENES) or settings.keep_transcripts:
        content = Content(tables[2], program, lengths=tables[0])
    else:
        genes = tx2gene()
        content = to_genes(tables[0], tables[1], tables[2], first.get("gene_id") if genes is None else genes, program)
    return replace(content, kind="counts", format=f"{len(files):,} {program} files", skipped=tuple(skipped))


def _read(file: SampleFile) -> tuple[pd.DataFrame, Floats]:
    data = read_text_bytes(file.path)
    columns = [name.casefold() for name in COLUMNS[file.program]]
    if gct.START.match(data):
        table = gct.parse_gct(data, None).table.set_axis(columns, axis=1)
    else:
        whole = file.header + bytes(data[file.start :]).removeprefix(b"\xef\xbb\xbf") if file.header else data
        table = parse_delimited(whole, columns, as_text=False)
    table.index, table.columns = as_text(table.index), table.columns.str.casefold()
    if any(list(table.columns).count(name) != 1 for name in columns):
        raise InputError(f"the header is not as {file.program} writes it. Copy the file again.")
    numbers = as_numbers(table[columns]).T
    wrong = ~((numbers >= 0) & (numbers < np.inf))
    if file.program in ("STAR", "GDC"):
        wrong |= numbers != np.floor(numbers)
    if wrong.any():
        ids = some(table.index[wrong.any(axis=0)])
        raise InputError(f"{file.program} cannot have written the numbers for {ids}. Copy the file again.")
    return table, numbers


def _stack(files: Sequence[SampleFile], review: Review) -> tuple[pd.DataFrame, Floats] | None:
    """The first file, and all files' numbers in its order as [columns, samples, features]."""
    with located(files[0].name):
        first, numbers = _read(files[0])
    limits.check_shape(len(first), len(files))
    values = np.empty((len(numbers), len(files), len(first)))

    def fill(sample: int) -> str | None:
        try:
            table, own = _read(files[sample]) if sample else (first, numbers)
            values[:, sample] = own if table.index.equals(first.index) else own[:, _order(table.index, first, files[0])]
        except InputError as error:
            return f"{files[sample].name}: {error}"
        return None

    # Threads of its own, because reading one file may use the shared ones.
    with ThreadPoolExecutor(WORKERS) as threads:
        problems = list(filter(None, threads.map(fill, range(len(files)))))
    for problem in problems:
        review.problem(problem)
    return None if problems else (first, values)


def _order(ids: pd.Index, first: pd.DataFrame, file: SampleFile) -> np.ndarray:
    differing = first.index.symmetric_difference(ids)
    if len(differing) or ids.has_duplicates or first.index.has_duplicates:
        raise InputError(
            f"it lists {len(ids):,} features and {file.name} lists {len(first):,}; they differ in "
            f"{some(differing, 3) or 'repeated ids'}. A missing row is not a count of zero: copy the file again, or "
            "count all samples with one annotation."
        )
    return ids.get_indexer(first.index)


def _strand(totals: Floats, files: Sequence[SampleFile], setting: str) -> tuple[str, str]:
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
