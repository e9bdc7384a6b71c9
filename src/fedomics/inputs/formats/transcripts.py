"""Transcripts summed to genes, with each sample's mean transcript length, as tximport does."""

import re

import numpy as np
import pandas as pd

from fedomics.errors import InputError, some
from fedomics.inputs.cells import as_text, without_versions
from fedomics.inputs.formats.content import Content, Location, flat
from fedomics.inputs.formats.tables import read_words
from fedomics.inputs.formats.unpacking import read_start

_GENCODE = r"^[^|]+\|(ENS[A-Z]*G[^|]+)\|.*$"
_MOST_READS_LOST = 0.2
_TRANSCRIPT_HEADINGS = ("txname", "transcriptid", "targetid", "txid", "transcript", "tx", "transcriptname")
_GENE_HEADINGS = ("geneid", "gene", "genename", "genesymbol")


def read_tx2gene(where: Location) -> pd.Series:
    """Genes by transcript. A header may be there or not: either way it can stand as a row, and match nothing."""
    table = flat(read_words(where, "tx2gene"))
    if table.shape[1] < 2 or b"\tgene_id " in read_start(where.path):
        raise InputError("give a table with transcript ids in its first column and gene ids in its second")
    names = [re.sub(r"[\W_]|stable|ensembl|version", "", str(name).casefold()) for name in table.columns]

    def first_of(headings: tuple[str, ...], default: int) -> int:
        return next((names.index(heading) for heading in headings if heading in names), default)

    transcript = first_of(_TRANSCRIPT_HEADINGS, 0)
    gene = first_of(_GENE_HEADINGS, int(transcript == 0))
    transcripts, genes = (as_text(table.iloc[:, i]).insert(0, str(table.columns[i])) for i in (transcript, gene))
    return pd.Series(genes, transcripts)[~genes.isin(("", "NA"))]  # R writes NA where a transcript has no gene


def to_genes(
    lengths: pd.DataFrame, abundances: pd.DataFrame, counts: pd.DataFrame, tx2gene: pd.Series | None, program: str
) -> Content:
    import xarray
    from pytximport.utils import convert_transcripts_to_genes  # type: ignore[import-untyped, unused-ignore]

    genes = _genes_of(counts.index, tx2gene)
    known, notes = genes.notna(), []
    if not known.all():
        lost = counts[~known].to_numpy().sum() / max(counts.to_numpy().sum(), 1)
        words = f"{(~known).sum():,} transcripts that tx2gene lacks, with {lost:.1%} of the reads"
        if lost > _MOST_READS_LOST or not known.any():
            raise InputError(
                f"there are {words}, such as {some(counts.index[~known], 3)}. Make tx2gene from the annotation that "
                f"{program}'s index was built on."
            )
        notes.append(f"left out {words}")

    # Numbers stand in for the ids: the library would sort and compare text in Python.
    codes, names = pd.factorize(genes[known])
    axes, rows = ("transcript_id", "file"), np.arange(len(codes))
    parts = {"length": lengths, "abundance": abundances, "counts": counts}
    data = xarray.Dataset(
        {name: (axes, table.to_numpy()[known]) for name, table in parts.items()},
        {"transcript_id": rows, "file_path": list(counts.columns)},
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        summed = convert_transcripts_to_genes(data, pd.DataFrame({"transcript_id": rows, "gene_id": codes}))
    ids = names[summed["gene_id"].to_numpy()]
    gene_counts, gene_lengths = (
        pd.DataFrame(summed[name].transpose("gene_id", "file").to_numpy(), ids, counts.columns)
        for name in ("counts", "length")
    )
    notes.append(f"summed {len(codes):,} transcripts to {len(names):,} genes")
    return Content(gene_counts, program, lengths=gene_lengths, notes=tuple(notes))


def _genes_of(transcripts: pd.Index, tx2gene: pd.Series | None) -> pd.Index:
    if tx2gene is None:
        named = transcripts.str.match(_GENCODE)
        if named.mean() < 0.5:
            raise InputError(
                "these are transcripts. Add tx2gene.tsv to the site's folder, with transcript ids in its first column "
                "and gene ids in its second, or put keep_transcripts = true in site.toml."
            )
        return transcripts.str.replace(_GENCODE, r"\1", regex=True).where(named, transcripts)  # spike-ins stay

    def plain(ids: pd.Index) -> pd.Index:
        return without_versions(ids.str.replace(r"^(ENS[^|]+)\|.*$", r"\1", regex=True))

    pairs = pd.DataFrame({"transcript": plain(tx2gene.index), "gene": as_text(tx2gene)}).drop_duplicates()
    if len(twice := pairs["transcript"][pairs["transcript"].duplicated()]):
        raise InputError(f"tx2gene gives several genes for {some(twice)}. Keep one for each transcript.")
    return pd.Index(pairs.set_index("transcript")["gene"].reindex(plain(transcripts)))
