"""A seeded, simulated study of three hospitals, written as the files that real sites would have."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedomics.errors import FedomicsError
from fedomics.report.tsv import to_tsv
from fedomics.storage import writing

_GENES = 8000
_SITES = {"harbour": (14, 6), "hillside": (7, 15), "riverside": (10, 9)}  # healthy and diseased patients
_STUDY = """\
name = "demo"

[variables]
condition = ["healthy", "disease"]   # the first level is the reference
age = "number"

[[steps]]
name = "lrt"
method = "edger-lrt"
formula = "~ site + age + condition"
tests.disease = { term = "condition", level = "disease", versus = "healthy" }
tests.age = { term = "age" }
"""


def write_demo(folder: Path) -> tuple[Path, list[Path]]:
    """Returns the study file and the site folders. Files that were edited since an earlier demo are never replaced."""
    files = {folder / name: content for name, content in _files().items()}
    with writing(folder):
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content:
                raise FedomicsError(f"{path} exists and is not the demo's. Choose another folder with --out.")
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return folder / "study.toml", [folder / "sites" / name for name in _SITES]


def _files() -> dict[str, bytes]:
    random = np.random.default_rng(1)
    genes = pd.Index([f"gene{number:04d}" for number in range(1, _GENES + 1)], name="feature")
    baseline = random.normal(4, 2.2, _GENES)
    dispersion = (0.08 + 1 / np.sqrt(1 + np.exp(baseline))) * random.lognormal(0, 0.4, _GENES)
    disease = random.normal(0, 0.9, _GENES) * (random.random(_GENES) < 0.1)
    ageing = random.normal(0, 0.02, _GENES) * (random.random(_GENES) < 0.03)

    files = {"study.toml": _STUDY.encode(), "truth.tsv": to_tsv(pd.DataFrame({"logFC": disease / np.log(2)}, genes))}
    for site, sizes in _SITES.items():
        ill = np.repeat([0, 1], sizes)
        ids = pd.Index([f"{site}-{number:02d}" for number in range(1, len(ill) + 1)], name="sample")
        age = random.integers(35, 80, len(ill))
        laboratory, depth = random.normal(0, 0.4, _GENES), random.normal(0, 0.25, len(ill))
        means = np.exp((baseline + laboratory)[:, None] + np.outer(disease, ill) + np.outer(ageing, age - 57) + depth)
        counts = random.poisson(random.gamma(1 / dispersion[:, None], means * dispersion[:, None]))
        sheet = pd.DataFrame({"condition": np.where(ill, "disease", "healthy"), "age": age}, ids)
        files[f"sites/{site}/counts.tsv"] = to_tsv(pd.DataFrame(counts, genes, ids))
        files[f"sites/{site}/samples.tsv"] = to_tsv(sheet)
    return files
