"""Loading a site's folder, with every check, against PyArrow's reader on the same text matrix.

python -m benchmarks.reading [--features 60000] [--samples 1000] [--repeats 5]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import seconds
from fedomics.inputs.site import load
from fedomics.study.rules import FeatureRules, InputRules, SampleRules

CASES = {"counts.tsv": "counts", "counts.tsv.gz": "counts", "intensities.csv": "logs"}


def write_site(path: Path, features: int, samples: int) -> None:
    random = np.random.default_rng(1)
    level, ids = random.normal(3, 3, features), [f"S{number}" for number in range(samples)]

    def column() -> pa.Array:
        if CASES[path.name] == "counts":
            return pa.array(random.poisson(np.exp(level) * random.gamma(5, 0.2, features)))
        return pa.array((level + random.normal(20, 1, features)).round(4), mask=random.random(features) < 0.1)

    table = pa.table({"gene": [f"ENSG{number:011}" for number in range(features)]} | {id_: column() for id_ in ids})
    with pa.output_stream(path) as stream:
        csv.write_csv(table, stream, csv.WriteOptions(delimiter=separator(path), quoting_style="none"))
    # The sheet's order is not the matrix's, as is usual.
    pd.DataFrame({"group": random.choice(["a", "b"], samples)}, random.permutation(ids)).to_csv(
        path.with_name("samples.csv")
    )


def separator(path: Path) -> str:
    return "," if ".csv" in path.name else "\t"


def rivals(path: Path) -> list[Callable[[], object]]:
    group = {"group": ("a", "b")}
    rules = InputRules(CASES[path.name], group, group, SampleRules(), FeatureRules())
    options = csv.ParseOptions(delimiter=separator(path))
    return [
        lambda: load(path.parent, rules),
        lambda: csv.read_csv(path, parse_options=options),
        lambda: csv.read_csv(path, csv.ReadOptions(block_size=1 << 24), options),
    ]


def processor_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"features": 60_000, "samples": 1000, "repeats": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    print("file\tclock\tfedomics\tPyArrow\tratio\tPyArrow, 16 MB blocks\tratio")
    for name in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write_site(path := Path(folder, name), options.features, options.samples)
            busy = [min(processor_seconds(rival) for _ in range(2)) for rival in rivals(path)]
            for clock, (ours, usual, tuned) in {"wall": seconds(rivals(path), options.repeats), "CPU": busy}.items():
                print(f"{name}\t{clock}\t{ours:.2f}\t{usual:.2f}\t{ours / usual:.2f}\t{tuned:.2f}\t{ours / tuned:.2f}")


if __name__ == "__main__":
    main()
