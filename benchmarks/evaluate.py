"""Run `fedomics evaluate` on the public studies, for docs/figures.md.

    python -m benchmarks.evaluate [STUDY...] [--method ql] [--figures DIR]

Needs the reference data (FEDOMICS_REFERENCE). Prints each method's F1 as Markdown.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.timing import REFERENCE, row, table
from fedomics.evaluation.run import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["brca", "melanoma", "kidney", "oral"])
    parser.add_argument("--method", default="ql", help="the study file's name")
    parser.add_argument("--figures", type=Path, help="a folder for evaluate-STUDY.svg, which leaves out the times")
    arguments = parser.parse_args()
    table(
        "Study", "Split", "Sites", "Pooled calls", "Federated", "Fisher", "Stouffer", "Random effects", "Rank product"
    )
    for name in arguments.studies:
        folder, tiny = REFERENCE / "studies" / name, name == "oral"
        study, sites = folder / f"{arguments.method}.toml", sorted((folder / "sites").iterdir())
        found = evaluate(study, sites, sites=[3, 5, 10], precision="exact" if tiny else None, public_data=tiny)
        for (split, count), rows in found.table.groupby(["split", "sites"], sort=False):
            federated, *others = rows["F1"].iloc[1:]
            cells = ["refused" if federated != federated else f"{federated:.4f}", *(f"{f1:.2f}" for f1 in others)]
            row(name, split, count, f"{rows['calls'].iloc[0]:,.0f}", *cells)
        if arguments.figures:
            figure = replace(found, table=found.table.drop(columns="seconds")).figure()
            (arguments.figures / f"evaluate-{name}.svg").write_text(figure)


if __name__ == "__main__":
    main()
