"""One file, of whichever format, as a matrix or as a table of text."""

import re
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from fedomics.errors import InputError
from fedomics.inputs.formats import gct, geo
from fedomics.inputs.formats.annotated import read_h5ad
from fedomics.inputs.formats.content import Content, Location, feature_ids, headings
from fedomics.inputs.formats.delimited import parse_delimited
from fedomics.inputs.formats.proteins import as_protein_table
from fedomics.inputs.formats.unpacking import PACKED, PACKED_ENDING, read_start, read_text_bytes

SHEET = "samples"
TABLE_NAME = re.compile(rf".*\.(tsv|csv|txt|tab|xlsx|xlsm|xlsb|xls|ods|parquet|pq|h5ad|gct){PACKED_ENDING}", re.I)
ONE_SAMPLE = re.compile(
    r".*(\.sf|abundance\.tsv|(genes|isoforms)\.results|ReadsPerGene\.out\.tab|star_gene_counts\.tsv)(\.gz)?", re.I
)
# The headings by which a file of one sample is known.
QUANTIFIERS = {
    "Salmon": ("Name", "EffectiveLength", "TPM", "NumReads"),
    "kallisto": ("target_id", "eff_length", "tpm", "est_counts"),
    "RSEM isoforms": ("transcript_id", "effective_length", "TPM", "expected_count"),
    "RSEM": ("gene_id", "effective_length", "TPM", "expected_count"),
    "GDC": ("unstranded", "stranded_first", "stranded_second"),
}

_FEATURE_COUNTS = ["geneid", "chr", "start", "end", "strand", "length"]
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_START = b"\x1f\x8b"
_R_FILES = (".rds", ".rda", ".rdata")


def read_words(where: Location, role: str, expected: Collection[str] = ()) -> pd.DataFrame:
    """A sheet or another table that describes things, indexed by its ids."""
    content = _read(where, role, expected, None, as_words=True)
    return content.table if content.sheet is None else content.sheet


def read_matrix(
    where: Location, role: str, ids: Collection[str], feature_id: str | None = None, quantity: str | None = None
) -> Content:
    """`ids` are the samples to expect, and `role` is what the matrix should hold."""
    content = _read(where, role, ids, feature_id, as_words=False)
    if content.format in ("AnnData", "GCT"):
        return content
    return replace(recognise(content.table, content.format, ids, feature_id, quantity), sheet=content.sheet)


def recognise(
    table: pd.DataFrame, container: str, listed: Collection[str], feature_id: str | None, quantity: str | None
) -> Content:
    """A program's table is known by its headings, so it may have been saved in any format, or be in memory."""
    if proteins := as_protein_table(table, listed, quantity, feature_id):
        return proteins
    names = headings(table)
    if names[0] == "Status" and "Assigned" in table.index:
        raise InputError("this is featureCounts' summary of the reads. Give the table of counts beside it.")
    if program := next((name for name, marks in QUANTIFIERS.items() if set(marks) <= set(names)), None):
        raise InputError(f"this is a {program} file of one sample. Put all samples' files in a folder named counts.")
    ids = feature_ids(table, feature_id)
    if [name.casefold() for name in names[:6]] == _FEATURE_COUNTS:
        return Content(table.iloc[:, 5:].set_axis(ids, axis=0), "featureCounts", "counts")
    return Content(table.loc[:, table.columns != ids.name].set_axis(ids, axis=0) if feature_id else table, container)


def _read(where: Location, role: str, expected: Collection[str], feature_id: str | None, as_words: bool) -> Content:
    """The format is told by the first bytes: a table named .xls is often text."""
    path, suffix = where.path, where.path.suffix.casefold()
    if suffix in _R_FILES:
        raise InputError('only R reads this format. Save the table with write.table(x, "FILE.tsv", sep = "\\t").')
    start = read_start(path, 4)
    is_workbook, is_hdf5, is_parquet = start in _WORKBOOK_STARTS, start == b"\x89HDF", start == b"PAR1"
    if suffix in PACKED and (is_workbook or is_hdf5 or is_parquet):
        raise InputError("only text can be read while it is compressed. Unpack this file.")
    if start.startswith(_GZIP_START):
        raise InputError("this file is compressed with gzip. Add .gz to its name, or unpack it.")
    if is_hdf5:
        return read_h5ad(path, where.part, role, feature_id)
    if where.part and not is_workbook:
        raise InputError(f"this file has no worksheets or layers. Remove #{where.part} from its name in site.toml.")
    if is_parquet:
        from fedomics.inputs.formats.parquet import read_parquet

        return Content(read_parquet(path, expected), "Parquet")
    data: bytes | memoryview
    if is_workbook:
        from fedomics.inputs.formats.excel import worksheet_as_text

        data, worksheet = worksheet_as_text(path, where.part, role, expected)
        container = f"worksheet {worksheet!r}"
    else:
        data, container = read_text_bytes(path), "text"
    if gct.START.match(data):
        return gct.parse_gct(data, feature_id)
    if geo.START.match(data):
        return geo.parse_series_matrix(data, sheet_only=as_words)
    return Content(parse_delimited(data, expected, as_words), container)
