"""Audit the reference studies at default settings. Needs the reference data (FEDOMICS_REFERENCE). Prints Markdown.

python -m benchmarks.exposure [STUDY/FILE[:exact]...]
"""

import sys

import fedomics
from benchmarks.timing import REFERENCE, row, table

STUDIES = [
    *(f"{data}/{method}" for data in ("melanoma", "brca", "hapmap", "kidney") for method in ("lrt", "ql", "voom")),
    *("ecoli/limma", "ecoli/combat", "ecoli/learn", "serum/limma", "serum/learn", "breast-pairs/learn"),
    "melanoma/lrt+ql",
    "melanoma/lrt:exact",
]

table(
    "Study", "Results alone", "Outsider", "Recovered", "Exact counts", "Likeness", "Insider", "Exact counts", "Likeness"
)
for label in sys.argv[1:] or STUDIES:
    name, _, precision = label.partition(":")
    data, files = name.split("/")
    folder = REFERENCE / "studies" / data
    studies, sites = [folder / f"{file}.toml" for file in files.split("+")], sorted((folder / "sites").iterdir())
    worst = fedomics.audit(studies, sites, precision=precision or None, draws=120).worst().drop(columns="sample")
    worst = worst.loc[worst.index[-1][0]]
    figures = [
        worst.loc["results alone", "exposure"],
        *worst.loc["outsider", ["exposure", "recovered", "exact_counts", "likeness"]],
        *worst.iloc[2:].max()[["exposure", "exact_counts", "likeness"]],
    ]
    row(label, *(f"{figure:.2f}".replace("nan", "") for figure in figures))
