"""Simulated sites, written as the text files that users have."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

_TISSUES = [f"t{number}" for number in range(10)]


@dataclass(frozen=True)
class Shape:
    samples: int
    features: int = 20_000
    sites: int = 5
    many_coefficients: bool = False  # 20 shared ones, in place of 2
    paired: bool = False
    sparse: bool = False  # about four counts in five are zero
    fractional: bool = False
    offsets: bool = False
    missing: float = 0.0  # of the intensities

    @property
    def variables(self) -> dict[str, object]:
        condition = {"condition": ["control", "case"]}
        if self.paired:
            return condition | {"patient": "within-site"}
        if self.many_coefficients:
            return condition | {"tissue": _TISSUES} | {f"x{number}": "number" for number in range(10)}
        return condition | {"age": "number"}

    @property
    def site_sizes(self) -> np.ndarray:
        """Even numbers. The largest of a few sites is twice the smallest."""
        shares = np.linspace(2, 1 if self.sites < 10 else 2, self.sites)
        return 2 * np.diff(np.rint(np.cumsum([0, *shares]) / shares.sum() * self.samples / 2)).astype(int)


def write_sites(folder: Path, shape: Shape, kind: str, seed: int) -> list[Path]:
    """`kind` is "counts" or "intensities"."""
    random = np.random.default_rng([seed, shape.samples, shape.features])
    level = random.normal(-1.5, 1.8, shape.features) if shape.sparse else random.normal(4, 2.2, shape.features)
    spread = np.minimum(random.lognormal(0.3 if shape.sparse else -1.6, 0.6, shape.features) + np.exp(-level) / 20, 6)
    effect = random.normal(0, 0.7, shape.features) * (random.random(shape.features) < 0.2)
    subtypes = random.normal(0, 0.25, (4, shape.features))
    ids = pa.array([f"ENSG{number:011}" for number in np.sort(random.choice(290_000, shape.features, replace=False))])

    def write_site(number: int, size: int, random: np.random.Generator) -> Path:
        site = folder / f"site{number:03}"
        site.mkdir(parents=True)
        sheet = _sheet(site.name, size, shape, random)
        sheet.to_csv(site / "samples.tsv", sep="\t")
        base, values, offsets = level + random.normal(0, 0.3, shape.features), {}, {}
        for row, (sample, is_case) in enumerate((sheet["condition"] == "case").items()):
            if not (shape.paired and row % 2):
                person = random.normal(0, 0.4, shape.features) if shape.paired else subtypes[random.integers(4)]
            logs = base + person + effect * is_case + random.uniform(-0.35, 0.35)
            if kind == "intensities":
                logs = (logs + 18 + random.normal(0, 1, shape.features) * np.sqrt(spread)).round(5)
                values[sample] = pa.array(logs, mask=random.random(shape.features) < shape.missing)
                continue
            if shape.offsets:
                bias = random.normal(0, 0.15, shape.features)
                logs, offsets[sample] = logs + bias, (bias + np.log(np.exp(logs).sum())).round(4)
            counts = random.poisson(random.gamma(1 / spread, np.exp(logs) * spread))
            values[sample] = (counts * random.uniform(0.9, 1.1, len(counts))).round(3) if shape.fractional else counts
        for name, columns in {kind: values, "offsets": offsets}.items():
            if columns:
                options = csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
                csv.write_csv(pa.table({"gene": ids} | columns), site / f"{name}.tsv", options)
        return site

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(write_site, range(shape.sites), shape.site_sizes, random.spawn(shape.sites)))


def _sheet(site: str, size: int, shape: Shape, random: np.random.Generator) -> pd.DataFrame:
    rows = np.arange(size)
    columns = {
        "condition": np.array(["control", "case"])[rows % 2 if shape.paired else random.permutation(rows % 5 < 2) * 1],
        "patient": [f"p{row // 2}" for row in rows],
        "tissue": random.permutation(np.resize(_TISSUES, size)),
        "age": random.integers(30, 85, size),
    }
    numbers = {name: random.uniform(-1, 1, size).round(3) for name in shape.variables if name not in columns}
    ids = pd.Index([f"{site}-{row}" for row in rows], name="sample")
    return pd.DataFrame(columns | numbers, ids)[list(shape.variables)]
