"""Time every method through every interface, beside its fastest pooled peer. Prints Markdown.

Needs Linux, the `test` and `benchmark` extras, and R. The real studies need the reference data (FEDOMICS_REFERENCE).
"""

import argparse
import os
import secrets
import tempfile
from pathlib import Path

from benchmarks.speed import scale
from benchmarks.speed.cases import all_cases
from benchmarks.speed.comparison import compare
from benchmarks.speed.peers import r_versions

_SCALE = {part.__name__: part for part in (scale.biobank, scale.samples, scale.sites, scale.start)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["methods", *_SCALE], default=["methods", *_SCALE])
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help='such as "voom" or "pca, 100 sites"')
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default, new cohorts each time")
    parser.add_argument("--repeats", type=int, default=3, help="of runs that take under 3 s")
    options = parser.parse_args()

    print("Seed {}, {} cores, edgeR {}, limma {}, sva {}".format(options.seed, os.cpu_count(), *r_versions()))
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder), options.seed, options.repeats
        for part in options.parts:
            if part == "methods":
                compare((case for case in all_cases() if any(text in case.name for text in options.only)), *settings)
            else:
                _SCALE[part](*settings)


if __name__ == "__main__":
    main()
