"""What is timed: every method on a small and a large cohort, on the shapes that hurt, and on real studies."""

import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.speed.cohorts import Shape, write_sites
from benchmarks.timing import REFERENCE

ON_COUNTS = ["edger-lrt", "edger-ql", "voom"]
LINEAR = ["limma", "remove-batch-effect", "combat"]
LEARNING = ["pca", "kmeans", "random-forest"]

_SHAPES = {
    "120 samples": (Shape(120), ON_COUNTS + LINEAR + LEARNING),
    "1,000 samples": (Shape(1000), ON_COUNTS + LINEAR + LEARNING),
    "30% missing": (Shape(300, missing=0.3), LINEAR),
    "60,000 features": (Shape(120, 60_000), [*ON_COUNTS, "limma", "pca"]),
    "20 coefficients": (Shape(300, many_coefficients=True), [*ON_COUNTS, "limma"]),
    "1,000 pairs": (Shape(2000, paired=True), [*ON_COUNTS, "limma"]),
    "100 sites": (Shape(2000, sites=100), [*ON_COUNTS, "remove-batch-effect", "pca"]),
    "sparse": (Shape(300, sparse=True), ON_COUNTS),
    "non-integer": (Shape(120, fractional=True), ON_COUNTS),
    "gene offsets": (Shape(120, offsets=True), ["edger-lrt", "edger-ql"]),
}
_REAL = {
    "brca": ["lrt", "ql", "voom"],
    "kidney": ["lrt", "ql", "voom"],
    "hapmap": ["lrt"],
    "melanoma": ["lrt"],
    "ecoli": ["limma", "rbe", "combat"],
    "breast-pairs": ["combat"],
}


@dataclass(frozen=True)
class Case:
    label: str
    study: dict[str, Any]
    source: Shape | Path

    @property
    def step(self) -> dict[str, Any]:
        return self.study["steps"][0]

    @property
    def name(self) -> str:
        return f"{self.step['method']}, {self.label}"

    @property
    def is_networked(self) -> bool:
        """Whether it is also timed over the network."""
        return self.label in ("120 samples", "1,000 samples", "brca")

    def write(self, folder: Path, seed: int) -> tuple[Path, list[Path]]:
        """The study file and the sites' folders. Cases of one shape share the sites; those of others are removed."""
        (study := folder / "study.toml").write_text(tomli_w.dumps(self.study))
        if isinstance(self.source, Path):
            return study, sorted(self.source.iterdir())
        kind = "counts" if self.step["method"] in ON_COUNTS else "intensities"
        sites = folder / "sites" / f"{self.label} {kind} {seed}"
        if not sites.exists():
            shutil.rmtree(sites.parent, ignore_errors=True)
            write_sites(sites, self.source, kind, seed)
        return study, sorted(sites.iterdir())


def simulated(method: str, shape: Shape, label: str) -> Case:
    terms = " + ".join(reversed(shape.variables))
    if method in LEARNING:
        keys = {"pca": {"components": 10}, "kmeans": {"k": 4}}.get(method, {"target": "condition"})
    elif method in ("remove-batch-effect", "combat"):
        keys = {"batch": "site", "keep": f"~ {terms}"}
    else:
        test = {"term": "condition", "level": "case", "versus": "control"}
        keys = {"formula": f"~ {terms}" if shape.paired else f"~ site + {terms}", "tests": {"case": test}}
    study = {"name": "benchmark", "variables": shape.variables, "steps": [{"name": "step", "method": method, **keys}]}
    return Case(label, study, shape)


def all_cases() -> Iterator[Case]:
    for label, (shape, methods) in _SHAPES.items():
        yield from (simulated(method, shape, label) for method in methods)
    for name, files in _REAL.items():
        if (folder := REFERENCE / "studies" / name).is_dir():
            studies = (tomllib.loads((folder / f"{file}.toml").read_text()) for file in files)
            yield from (Case(name, study, folder / "sites") for study in studies)
