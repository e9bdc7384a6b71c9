"""Time `edger-ql` with three masked sites beside pooled edgeR 4 and edgePython.

    python benchmarks/edger_ql.py [STUDY...] [--repeats N]

Needs what edger_lrt.py needs. R is timed only if it has edgeR 4 (set R_LIBS). Prints Markdown.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import edgepython
import numpy as np
from edger_lrt import analyses, print_table
from timing import commands, seconds


def quasi_likelihood(data: object, design: np.ndarray) -> object:
    return edgepython.glm_ql_ftest(edgepython.glm_ql_fit(data, design=design))


def row(folder: Path, exact: bool, repeats: int) -> str:
    with_r = not subprocess.run(["Rscript", "-e", 'quit(status = packageVersion("edgeR") < "4.0.0")']).returncode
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


if __name__ == "__main__":
    analysis = ["Analysis", "edgeR", "edgePython", "Ratio"]
    print_table(__doc__, [*analysis, "Command", "edgeR", "Ratio", "Rounds", "MB sent"], row)
