"""Hold the policy's forecast of exposure against the audit, on random small studies cut from the reference counts.

    python -m benchmarks.forecast [FIRST_SEED COUNT]

The forecast's weights were fitted on other draws. Needs the reference data (FEDOMICS_REFERENCE). Prints Markdown.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd

import fedomics
from benchmarks.timing import REFERENCE, row, table


@cache
def pooled(data: str) -> pd.DataFrame:
    files = sorted((REFERENCE / "studies" / data).glob("sites/*/counts.*"))
    counts = pd.concat([pd.read_csv(file, sep="\t", index_col=0) for file in files], axis=1).fillna(0).astype(int)
    return counts[counts.mean(axis=1) > 2]


def random_study(seed: int) -> tuple[dict, dict]:
    """18 to 72 samples. Half have one library thinned or all the others, and many a skewed covariate."""
    random, counts = np.random.default_rng(seed), pooled(["melanoma", "brca", "hapmap", "brca", "melanoma"][seed % 5])
    size = min(int(random.choice([18, 24, 36, 48, 72])), counts.shape[1])
    counts = counts.iloc[random.permutation(len(counts))[:1000], random.permutation(counts.shape[1])[:size]].copy()
    outlier = random.choice(["none", "low", "high", "none"])
    if outlier == "low":
        counts.iloc[:, 0] = random.binomial(counts.iloc[:, 0], 1 / random.choice([3, 10]))
    if outlier == "high":
        counts.iloc[:, 1:] = random.binomial(counts.iloc[:, 1:], 1 / random.choice([2, 5]))
    group = np.where(random.permutation(size) < max(9, size * random.choice([0.2, 0.5])), "b", "a")
    age = random.normal(size=size) if random.random() < 0.6 else random.lognormal(size=size)
    sheet = pd.DataFrame({"group": group, "age": age}, counts.columns).sort_values("group")
    step = {
        "name": "test",
        "method": ["edger-lrt", "edger-ql", "edger-lrt", "voom"][seed % 4],
        "formula": str(random.choice(["~ group", "~ site + group", "~ site + age + group"])),
        "tests": {"group": {"term": "group"}},
    }
    sites = {name: fedomics.Site(counts[sheet.index[at::3]], sheet[at::3]) for at, name in enumerate("abc")}
    return {"name": "random", "variables": {"group": ["a", "b"], "age": "number"}, "steps": [step]}, sites


first, count = map(int, sys.argv[1:] or (100, 60))
rows = []
for seed in range(first, first + count):
    found = fedomics.audit(*random_study(seed), features=100, draws=70)
    rows.append((found.worst().loc["random"].loc["outsider", "exposure"], bool(found.refusals)))
audited = pd.DataFrame(rows, columns=["exposure", "refused"])
bands = audited.groupby(pd.cut(audited["exposure"], [0, 0.5, 0.6, 0.7, 0.8, 1]), observed=False)["refused"]
table("Largest exposure in the audit", "Studies", "Refused")
for band, refused in bands:
    row(f"{band.left:g} to {band.right:g}", len(refused), refused.sum())
