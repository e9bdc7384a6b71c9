"""Time `edger-lrt` with three masked sites beside pooled edgeR and edgePython.

    python benchmarks/edger_lrt.py [STUDY...] [--repeats N]

Needs the `benchmark` extra, R with edgeR, and the reference data (FEDOMICS_REFERENCE). Prints Markdown.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path

import edgepython
import formulaic
import numpy as np
import pandas as pd
from timing import REFERENCE, commands, seconds

import fedomics

STUDIES = ["brca", "kidney", "hapmap", "melanoma", "oral", "mammary", "simulated"]
TOO_SMALL_TO_PROTECT = ["oral", "mammary"]


def write_simulated(folder: Path) -> Path:
    """20,000 genes by 450 samples, with the brca study's design."""
    random = np.random.default_rng(7)
    baseline, dispersion = random.normal(3.5, 2.5, (20_000, 1)), random.lognormal(-1.3, 0.6, (20_000, 1))
    effect = random.normal(0, 0.7, baseline.shape) * (random.random(baseline.shape) < 0.2)
    for site, size in {"a": 250, "b": 140, "c": 60}.items():
        basal = random.random(size) < 0.3
        sheet = pd.DataFrame({"condition": np.where(basal, "Basal", "Luminal"), "age": random.integers(30, 85, size)})
        sheet.index = pd.Index([f"{site}{number}" for number in range(size)], name="sample")
        means = np.exp(baseline + effect * basal + random.normal(0, 0.3, baseline.shape) + random.normal(0, 0.3, size))
        counts = pd.DataFrame(random.poisson(random.gamma(1 / dispersion, means * dispersion)), columns=sheet.index)
        (folder / "sites" / site).mkdir(parents=True)
        counts.rename(index="g{}".format).to_csv(folder / "sites" / site / "counts.tsv", sep="\t", index_label="gene")
        sheet.to_csv(folder / "sites" / site / "samples.tsv", sep="\t")
    for name in ("lrt.toml", "ql.toml"):
        (folder / name).write_text((REFERENCE / "studies/brca" / name).read_text())
    return folder


def whole_command(folder: Path, exact: bool, repeats: int) -> str:
    files = [folder / "lrt.toml", *sorted((folder / "sites").iterdir())]
    with tempfile.TemporaryDirectory() as out:
        rivals = commands(files, out, *["--precision", "exact", "--public-data"] * exact)
        rivals[0]()
        federated, pooled = seconds(rivals, repeats)
        run = json.loads(Path(out, "ours/run.json").read_text())
    traffic = f"{run['rounds']} | {max(run['bytes_sent'].values()) / 1e6:.1f}"
    return f"{federated:.2f} | {pooled:.2f} | {pooled / federated:.1f}x | {traffic}"


def likelihood_ratio(data: object, design: np.ndarray) -> object:
    return edgepython.glm_lrt(edgepython.glm_fit(edgepython.estimate_disp(data, design=design), design=design))


def analyses(path: Path, exact: bool, test: Callable[[object, np.ndarray], object]) -> list[Callable[[], object]]:
    """From tables in memory. Ours also checks them, matches features and filters; edgePython starts after filtering."""
    study, folder = tomllib.loads(path.read_text()), path.parent
    sites = {}
    for site in sorted((folder / "sites").iterdir()):
        tables = (next(site.glob(f"{name}.*")) for name in ("counts", "samples"))
        sites[site.name] = fedomics.Site(*(pd.read_csv(t, sep="\t", index_col=0, dtype={0: str}) for t in tables))
    sheet = pd.concat([site.samples.assign(site=name) for name, site in sites.items()])
    counts = pd.concat([site.counts for site in sites.values()], axis=1)[sheet.index].to_numpy(float)
    design = np.asarray(formulaic.model_matrix(study["steps"][0]["formula"], sheet), float)
    counts = counts[edgepython.filter_by_expr(edgepython.make_dgelist(counts), design=design)]

    def pooled() -> object:
        return edgepython.top_tags(
            test(edgepython.calc_norm_factors(edgepython.make_dgelist(counts)), design), n=len(counts)
        )

    def federated() -> object:
        return fedomics.simulate(study, sites, precision="exact" if exact else None, public_data=exact)

    seconds([federated, pooled], 1)
    return [federated, pooled]


def analysis_alone(folder: Path, exact: bool, repeats: int) -> str:
    ours, theirs = seconds(analyses(folder / "lrt.toml", exact, likelihood_ratio), repeats)
    return f"{ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x"


def compile_seconds() -> float:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", "import fedomics.methods.edger.lrt"]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, second = seconds([lambda: subprocess.run(command, check=True, env=environment)] * 2, 1)
    return first - second


def print_table(usage: str | None, columns: list[str], row: Callable[[Path, bool, int], str]) -> None:
    """A row for each study on the command line, from its folder, whether it needs exact precision, and the repeats."""
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("studies", nargs="*", default=STUDIES)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"| Study | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name in arguments.studies:
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_simulated(Path(scratch)) if name == "simulated" else REFERENCE / "studies" / name
            exact = name in TOO_SMALL_TO_PROTECT
            print(f"| {name}{' (exact)' * exact} | {row(folder, exact, arguments.repeats)} |", flush=True)


if __name__ == "__main__":
    columns = ["Command", "edgeR", "Ratio", "Rounds", "MB sent", "Analysis", "edgePython", "Ratio"]
    print_table(__doc__, columns, lambda *study: f"{whole_command(*study)} | {analysis_alone(*study)}")
    print(f"\nCompiling: {compile_seconds():.1f} s")
