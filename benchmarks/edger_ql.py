"""Time `edger-ql` with three masked sites beside pooled edgeR 4 and edgePython.

    python benchmarks/edger_ql.py [STUDY...] [--repeats N]

Needs what edger_lrt.py needs. R is timed only if it has edgeR 4 (set R_LIBS). Prints Markdown.
"""

import argparse
import json
import re
import subprocess
import tempfile
import warnings
from pathlib import Path
from statistics import median

import edgepython
import numpy as np
from edger_lrt import STUDIES, TOO_SMALL_TO_PROTECT, analyses, write_simulated
from timing import REFERENCE, commands, seconds


def quasi_likelihood(data: object, design: np.ndarray) -> object:
    return edgepython.glm_ql_ftest(edgepython.glm_ql_fit(data, design=design))


def row(folder: Path, exact: bool, with_r: bool, repeats: int) -> str:
    ours, python = seconds(analyses(folder / "ql.toml", exact, quasi_likelihood), repeats)
    with tempfile.TemporaryDirectory() as out:
        files = [folder / "ql.toml", *sorted((folder / "sites").iterdir())]
        command, pooled = commands(files, out, *["--precision", "exact", "--public-data"] * exact)
        command()
        r_output: list[bytes] = []
        rivals = [command, *[lambda: r_output.append(pooled().stdout)] * with_r]
        whole, r_whole = [*seconds(rivals, repeats), np.nan][:2]
        run = json.loads(Path(out, "ours/run.json").read_text())
    r = median(float(re.search(rb"([\d.]+) s after reading", text)[1]) for text in r_output) if with_r else np.nan
    analysis = f"{ours:.2f} | {r:.2f} | {python:.2f} | {np.fmin(r, python) / ours:.1f}x"
    traffic = f"{run['rounds']} | {max(run['bytes_sent'].values()) / 1e6:.1f}"
    return f"{analysis} | {whole:.2f} | {r_whole:.2f} | {r_whole / whole:.1f}x | {traffic}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=STUDIES)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with_r = not subprocess.run(["Rscript", "-e", 'quit(status = packageVersion("edgeR") < "4.0.0")']).returncode
    print("| Study | Analysis | edgeR | edgePython | Ratio | Command | edgeR | Ratio | Rounds | MB sent |")
    print("|---" * 10 + "|")
    for name in arguments.studies:
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_simulated(Path(scratch)) if name == "simulated" else REFERENCE / "studies" / name
            exact = name in TOO_SMALL_TO_PROTECT
            print(f"| {name}{' (exact)' * exact} | {row(folder, exact, with_r, arguments.repeats)} |", flush=True)


if __name__ == "__main__":
    main()
