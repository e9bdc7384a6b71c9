"""The simulated cohort, and ways to cut it into sites and run it."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedomics

FIXTURES = Path(__file__).with_name("fixtures")
REFERENCE = Path(os.environ.get("FEDOMICS_REFERENCE", Path(__file__).parents[2] / "shared"))
VARIABLES = {
    "tissue": ["normal", "tumour"],
    "grade": ["low", "mid", "high"],
    "age": "number",
    "patient": "within-site",
}
TUMOUR = {"term": "tissue", "level": "tumour", "versus": "normal"}


def require(present, what):
    """Skip on a user's machine. In CI a missing prerequisite is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def real_study(name):
    """The study file and site folders of public reference data, such as "brca/lrt"."""
    require((REFERENCE / "studies").is_dir(), "the reference data: set FEDOMICS_REFERENCE")
    study = REFERENCE / "studies" / f"{name}.toml"
    return study, sorted((study.parent / "sites").iterdir())


@cache
def _fixture(name):
    return pd.read_csv(FIXTURES / f"{name}.tsv", sep="\t", index_col=0)


def fixture(name):
    return _fixture(name).copy()


def study(formula="~ site + age + tissue", test=TUMOUR, top=None, **keys):
    step = {"name": "lrt", "method": "edger-lrt", "formula": formula, "tests": {"t": test}, **keys}
    return {"name": "simulated", "variables": VARIABLES, "steps": [step], **(top or {})}


def sites(labels=None, counts=None, samples=None, **settings):
    """`labels` gives each sample's site. `settings` are keyed by site."""
    counts = fixture("counts") if counts is None else counts
    samples = fixture("samples") if samples is None else samples
    labels = samples["site"] if labels is None else pd.Series(labels, samples.index).astype(str)
    return {
        name: fedomics.Site(counts[part.index], part.drop(columns="site"), settings.get(name, {}))
        for name, part in samples.groupby(labels)
    }


def intensity_sites(labels=None, values=None, samples=None, **settings):
    samples = fixture("samples").join(fixture("batches")) if samples is None else samples
    cut = sites(labels, fixture("intensities") if values is None else values, samples, **settings)
    return {name: fedomics.Site(None, site.samples, site.settings, site.counts) for name, site in cut.items()}


def steps(*tables, **top):
    """A study of these steps, each named after its method."""
    variables = VARIABLES | {"plex": "within-site", "kit": ["old", "new", "rapid"]}
    return {"name": "simulated", "variables": variables, "steps": [{"name": t["method"], **t} for t in tables], **top}


def pooled_table(result, step, name="corrected"):
    """The sites' own matrices side by side."""
    return (
        pd.concat([site.tables[step][name] for site in result.sites.values()], axis=1).sort_index().sort_index(axis=1)
    )


def write_sites(folder):
    for name, site in sites().items():
        (folder / name).mkdir(parents=True)
        site.counts.to_csv(folder / name / "counts.tsv", sep="\t")
        site.samples.to_csv(folder / name / "samples.tsv", sep="\t")
    return sorted(folder.iterdir())


def everything(result):
    """The test's table beside the dispersions."""
    return result["lrt"]["t"].join(result["lrt"]["dispersions"])


def assert_close(got, want, exact):
    """Exact precision differs by convergence alone; protected by its rounding and interpolation."""
    assert list(got.index) == list(want.index)
    assert list(got.columns) == list(want.columns)
    for column in got:
        relative = column in ("common", "trended", "tagwise")
        a, b = (
            np.log(table[column] + 1e-300) if relative or column in ("PValue", "FDR") else table[column]
            for table in (got, want)
        )
        error = np.abs(a - b) / (1 if relative else 1 + np.abs(b))
        assert not error.isna().any(), column
        usual = 1e-4 if column == "common" else 1e-5  # edgeR's misfits at the grid's far end all add to one number
        assert error.median() < (usual if exact else 2e-3), column
        assert error.max() < (1e-3 if exact else 5e-2), column
