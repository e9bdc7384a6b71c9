"""A site's tables, saved as each program would write them."""

import lzma
import zipfile

import numpy as np
import pandas as pd

from fedomics.inputs.site import inspect, load
from fedomics.study.rules import FeatureRules, InputRules, SampleRules


def rules(takes="counts", columns=None, **features):
    return InputRules(takes, columns or {}, columns or {}, SampleRules(), FeatureRules(**features))


def write(folder, files):
    """`files` maps paths to text or bytes."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def read(folder, takes="counts", columns=None, **features):
    """Features by samples, and the notes as one text."""
    checked = load(folder, rules(takes, columns, **features))
    return checked.cohort.table(), "\n".join(checked.notes)


def problems(folder, takes="counts", columns=None, **features):
    return inspect(folder, rules(takes, columns, **features))[1].problems


def tsv(table, **options):
    return table.to_csv(sep="\t", **options)


def as_anndata(values, samples, sparse=False):
    import anndata
    from scipy.sparse import csr_matrix

    def plain(table):
        text = table.select_dtypes(exclude="number").columns
        return table.astype(dict.fromkeys(text, object)).set_axis(table.index.astype(object), axis=0)

    matrix = csr_matrix(values.T.to_numpy()) if sparse else values.T.to_numpy()
    return anndata.AnnData(matrix, plain(samples.loc[values.columns]), plain(values[[]]))


def _with_sheet(files):
    return lambda folder, values, samples, kind: write(folder, files(values, kind) | {"samples.csv": samples.to_csv()})


def _per_sample(name, text):
    return _with_sheet(lambda values, kind: {name.format(id_): text(cells) for id_, cells in values.items()})


def _packed(suffix):
    def save(folder, values, samples, kind):
        for stem, table in {kind: values, "samples": samples}.items():
            path = folder / f"{stem}.tsv.{suffix}"
            if suffix == "zip":
                with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                    archive.writestr(f"{stem}.tsv", tsv(table))
            elif suffix == "xz":
                path.write_bytes(lzma.compress(tsv(table).encode()))
            else:
                import pyarrow

                with pyarrow.output_stream(path) as stream:
                    stream.write(tsv(table).encode())

    return save


def _workbook(folder, values, samples, kind):
    with pd.ExcelWriter(folder / "study.xlsx") as book:
        pd.DataFrame({"Read me": ["exported in May"]}).to_excel(book, sheet_name="Notes")
        values.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        samples.to_excel(book, sheet_name="Samples")
    write(folder, {"site.toml": f'[files]\n{kind} = "study.xlsx#Data"\nsamples = "study.xlsx"'})


def _parquet(folder, values, samples, kind):
    values.to_parquet(folder / f"{kind}.parquet")
    samples.reset_index().to_parquet(folder / "samples.parquet", index=False)


def _gct_13(folder, values, samples, kind):
    about = samples.loc[values.columns].T.astype(str)
    table = pd.concat([about.assign(symbol="na"), values.astype(object).assign(symbol="7")])[["symbol", *values]]
    head = f"#1.3\n{len(values)}\t{values.shape[1]}\t1\t{len(about)}\n"
    write(folder, {"data.gct": head + tsv(table.rename_axis("id"))})


def _series_matrix(folder, values, samples, kind):
    def line(field, cells):
        return "\t".join([field, *(f'"{cell}"' for cell in cells)]) + "\n"

    text = line("!Series_title", ["A study; simulated"]) + "\n" + line("!Sample_geo_accession", samples.index)
    text += "".join(line("!Sample_characteristics_ch1", name + ": " + samples[name].astype(str)) for name in samples)
    text += "!series_matrix_table_begin\n" + tsv(values.rename_axis("ID_REF"), na_rep="null", quoting=2)
    write(folder, {"GSE1_series_matrix.txt": text + "!series_matrix_table_end\n"})


def _feature_counts(values, kind):
    about = pd.DataFrame({"Chr": "1;1", "Start": 5, "End": 90, "Strand": "+", "Length": 86}, values.index)
    table = about.join(values.rename(columns="/data/bam/{}_Aligned.sortedByCoord.out.bam".format))
    text = '# Program:featureCounts v2; Command:"featureCounts" "-p"\n' + tsv(table.rename_axis("Geneid"))
    return {"counts.txt": text, "counts.txt.summary": "Status\tx\nAssigned\t1\n"}


def star(counts, forward=0.02):
    """Of a reverse-stranded library, where the unstranded column also counts some antisense reads."""
    other = (counts * forward).astype(int)
    table = pd.DataFrame({"all": counts + other, "first": other, "second": counts})
    return "".join(f"N_{what}\t9\t9\t9\n" for what in ("unmapped", "multimapping", "noFeature", "ambiguous")) + tsv(
        table, header=False
    )


def _gdc(counts):
    columns = {"gene_name": "x", "unstranded": counts, "stranded_first": 0, "stranded_second": 1, "tpm_unstranded": 0.5}
    header, rows = tsv(pd.DataFrame(columns).rename_axis("gene_id")).split("\n", 1)
    return f"# gene-model: GENCODE v36\n{header}\nN_unmapped\t\t5\t5\t5\t\n{rows}"


def _gdc_download(folder, values, samples, kind):
    names = [f"{number:08x}.rna_seq.augmented_star_gene_counts.tsv" for number in range(len(samples))]
    files = {
        f"counts/u-{n}/{name}": _gdc(values[id_])
        for n, (id_, name) in enumerate(zip(samples.index, names, strict=True))
    }
    sheet = samples.assign(**{"File Name": names}).to_csv()
    write(folder, files | {"samples.csv": sheet, "counts/MANIFEST.txt": "id\tsize\na\t1\nb\t2\n"})


def _transcripts(name, headings):
    """Each gene has two transcripts, of one length in all samples, so that its offsets are flat."""

    def text(counts):
        halves = pd.concat([(counts // 2).add_suffix("-t1"), (counts - counts // 2).add_suffix("-t2")])
        columns = dict(zip(headings[1:], (1100, 1000.0, halves, halves / halves.sum() * 1e6), strict=True))
        return tsv(pd.DataFrame(columns).rename_axis(headings[0]))

    def save(folder, values, samples, kind):
        _per_sample(name, text)(folder, values, samples, kind)
        write(folder, {"tx2gene.csv": "".join(f"{gene}-t{n},{gene}\n" for gene in values.index for n in (1, 2))})

    return save


def _rsem(counts):
    columns = {"transcript_id(s)": "t", "length": 9, "effective_length": 800.5, "expected_count": counts, "TPM": 1}
    return tsv(pd.DataFrame(columns).rename_axis("gene_id"))


def _proteins(file, id_column, about, headings, unwanted):
    """Zero stands for missing. `unwanted` are more rows. The first heading is the one to be read."""

    def files(values, kind):
        parts = [(values.fillna(0) * n).rename(columns=form.format) for n, form in enumerate(headings, 1)][::-1]
        table = pd.concat([pd.DataFrame({id_column: values.index, **about}, values.index), *parts], axis=1)
        extra = pd.DataFrame([table.iloc[0].to_dict() | row for row in unwanted])
        return {file: tsv(pd.concat([extra, table]), index=False)}

    return _with_sheet(files)


ANY = {
    "text": _with_sheet(lambda values, kind: {f"{kind}.tsv": tsv(values)}),
    **{suffix: _packed(suffix) for suffix in ("gz", "bz2", "zst", "xz", "zip")},
    "workbook": _workbook,
    "parquet": _parquet,
    "h5ad": lambda folder, values, samples, kind: as_anndata(values, samples).write_h5ad(folder / "study.h5ad"),
    "gct 1.2": _with_sheet(
        lambda values, kind: {
            f"{kind}.gct": f"#1.2\n{len(values)}\t{values.shape[1]}\n"
            + tsv(values.assign(Description=1)[["Description", *values]].rename_axis("Name"))
        }
    ),
    "gct 1.3": _gct_13,
    "series matrix": _series_matrix,
}
COUNTS = {
    "sparse h5ad": lambda folder, values, samples, kind: as_anndata(values, samples, True).write_h5ad(
        folder / "counts.h5ad"
    ),
    "featureCounts": _with_sheet(_feature_counts),
    "nf-core": _with_sheet(
        lambda values, kind: {
            "salmon.merged.gene_counts.tsv": tsv(
                values.assign(gene_name="A")[["gene_name", *values]].rename_axis("gene_id")
            )
        }
    ),
    "STAR": _per_sample("star/{}_ReadsPerGene.out.tab", star),
    "HTSeq": _per_sample("counts/{}.txt", lambda counts: tsv(counts, header=False) + "__no_feature\t7\n"),
    "GDC": _gdc_download,
    "Salmon": _transcripts("counts/{}_quant/quant.sf", ("Name", "Length", "EffectiveLength", "NumReads", "TPM")),
    "kallisto": _transcripts("{}/abundance.tsv", ("target_id", "length", "eff_length", "est_counts", "tpm")),
    "RSEM": _per_sample("counts/{}.genes.results", _rsem),
}
INTENSITIES = {
    "MaxQuant": _proteins(
        "proteinGroups.txt",
        "Majority protein IDs",
        {
            "Protein IDs": "P0",
            "Intensity": 5,
            "Reverse": "",
            "Potential contaminant": "",
            "Only identified by site": "",
        },
        ("LFQ intensity {}", "Intensity {}", "Peptides {}"),
        [
            {"Majority protein IDs": f"Q{n}", flag: "+"}
            for n, flag in enumerate(("Reverse", "Potential contaminant", "Only identified by site"))
        ],
    ),
    "DIA-NN": _proteins(
        "report.pg_matrix.tsv",
        "Protein.Group",
        {"Genes": "A", "N.Sequences": 3},
        ("D:\\runs\\{}.raw",),
        [{"Protein.Group": "cRAP-P02768"}],
    ),
    "FragPipe": _proteins(
        "combined_protein.tsv",
        "Protein ID",
        {"Protein": "sp|P1|A_HUMAN", "Protein Probability": 1.0},
        ("{} MaxLFQ Intensity", "{} Intensity", "{} Spectral Count"),
        [{"Protein ID": "Q1", "Protein": "contam_sp|Q1|TRYP_PIG"}, {"Protein ID": "Q2", "Protein": "rev_sp|Q2|B"}],
    ),
}


def salmon_files(random, samples=4, genes=60):
    """Transcripts of uneven lengths, some without reads."""
    gene_of = np.sort(random.integers(genes, size=3 * genes))[::-1]
    ids = [f"ENST{number:05}.{number % 7}" for number in range(len(gene_of))]
    files = {"tx2gene.tsv": "tx\tgene\n" + "".join(f"{id_}\tG{gene}\n" for id_, gene in zip(ids, gene_of, strict=True))}
    for sample in range(samples):
        lengths = random.uniform(200, 3000, len(ids)).round(2)
        reads = (random.gamma(0.5, 900, len(ids)) * (random.random(len(ids)) < 0.5)).round(3)
        rates = reads / lengths
        columns = {"Length": 3000, "EffectiveLength": lengths, "TPM": rates / rates.sum() * 1e6, "NumReads": reads}
        files[f"counts/s{sample}/quant.sf"] = tsv(pd.DataFrame(columns, pd.Index(ids, name="Name")))
    return files
