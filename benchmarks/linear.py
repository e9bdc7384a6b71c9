"""Time the linear methods with masked sites beside pooled limma and sva.

    python benchmarks/linear.py [STUDY...] [--repeats N]

Needs R with edgeR and sva, and the reference data (FEDOMICS_REFERENCE). Prints Markdown.
"""

import argparse
import multiprocessing
import resource
import subprocess
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from timing import REFERENCE, commands, seconds

import fedomics

STUDIES = [
    "ecoli/rbe",
    "simulated/rbe",
    "ecoli/combat",
    "breast-pairs/combat",
    "ecoli/limma",
    "brca/voom",
    "kidney/voom",
]


def simulated_sites() -> dict[str, fedomics.Site]:
    """50,000 features by 1,000 samples at five sites, with 30% missing."""
    random = np.random.default_rng(11)
    level, change, sites = random.normal(22, 3, 50_000), random.normal(0, 0.5, 50_000), {}
    for name, size in {"a": 400, "b": 250, "c": 200, "d": 100, "e": 50}.items():
        grown = random.random(size) < 0.4
        values = random.normal(0, 0.5, (size, 50_000))
        values += level + random.normal(0, 2, 50_000)
        values[grown] += change
        values[random.random(values.shape, np.float32) < 0.3] = np.nan
        table = pd.DataFrame(values.T, map("p{}".format, range(50_000)), map(f"{name}{{}}".format, range(size)))
        sheet = pd.DataFrame({"condition": np.where(grown, "pyruvate", "glucose")}, table.columns)
        sites[name] = fedomics.Site(intensities=table, samples=sheet)
    return sites


def read_sites(folder: Path) -> dict[str, fedomics.Site]:
    sites = {}
    for site in sorted((folder / "sites").iterdir()):
        paths = (path for path in site.iterdir() if ".tsv" in path.name)
        tables = {p.name.split(".")[0]: pd.read_csv(p, sep="\t", index_col=0, dtype={0: str}) for p in paths}
        sites[site.name] = fedomics.Site(**tables)
    return sites


def analysis_alone(name: str, repeats: int) -> str:
    """From tables in memory to tables in memory. R is given the features that we keep, already joined."""
    simulated = name.startswith("simulated")
    path = REFERENCE / "studies" / f"{name.replace('simulated', 'ecoli')}.toml"
    study, sites = tomllib.loads(path.read_text()), simulated_sites() if simulated else read_sites(path.parent)
    (step,) = study["steps"]

    tables = fedomics.simulate(study, sites)[step["name"]]
    kept = tables["variance" if "keep" in step else next(iter(step["tests"]))].index
    (ours,) = seconds([lambda: fedomics.simulate(study, sites)], repeats)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    with tempfile.TemporaryDirectory() as folder, Path(folder, "values.bin").open("wb") as file:
        for site in sites.values():
            matrix = site.counts if site.intensities is None else site.intensities.reindex(kept)
            matrix[site.samples.index].to_numpy(float).T.tofile(file)
        file.flush()
        sheet = pd.concat([site.samples.assign(site=name) for name, site in sites.items()])
        sheet.to_csv(Path(folder, "sheet.tsv"), sep="\t")
        script, formula = Path(__file__).with_name("linear.R"), step.get("keep") or step["formula"]
        command = ["Rscript", script, folder, step["method"], formula, str(repeats)]
        theirs = float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])
    return f"{ours:.3f} | {theirs:.3f} | {theirs / ours:.1f}x | {peak:.2f}"


def whole_command(name: str, repeats: int) -> str:
    path = REFERENCE / "studies" / f"{name}.toml"
    if not path.exists():
        return " | | "
    with tempfile.TemporaryDirectory() as out:
        ours, theirs = seconds(commands([path, *sorted((path.parent / "sites").iterdir())], out), repeats)
    return f"{ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=STUDIES)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| Study | Analysis | R | Ratio | Peak GB | Command | R | Ratio |")
    print("|---" * 8 + "|")
    for name in arguments.studies:
        with multiprocessing.get_context("spawn").Pool(1) as process:  # so that each peak is its own
            alone = process.apply(analysis_alone, (name, arguments.repeats))
        print(f"| {name} | {alone} | {whole_command(name, arguments.repeats)} |", flush=True)


if __name__ == "__main__":
    main()
