"""What the reports cost, for docs/figures.md.

    python -m benchmarks.report [--repeats 7]

Needs the reference data (FEDOMICS_REFERENCE), and Chromium with Playwright. Prints Markdown. "Added" is a whole run
with its files, less the same run without the reports and the sums and statistics that only they use. Templates are
compiled anew each time, as in a command.
"""

import argparse
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

import fedomics
from benchmarks.timing import REFERENCE, row, seconds, table
from fedomics.report.page import _templates

WITHOUT = {
    "fedomics.report.page.Pages.shared": "",
    "fedomics.report.page.Pages.of_site": "",
    "fedomics.methods.linear.picture._columns": np.empty(0, int),
    "fedomics.methods.learning.pca.count_levels": [],
}
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The longest that one action takes, up to the next frame.
ACTIONS = """async () => {
  const search = document.querySelector("[type=search]"), svg = document.querySelector("svg[data-hover]");
  if (!search) return null;
  svg.scrollIntoView();
  const box = svg.getBoundingClientRect(), at = { clientX: box.x + box.width / 2, clientY: box.y + box.height * 0.75 };
  const actions = [...document.querySelectorAll("th button")].map((button) => () => button.click());
  actions.push(() => svg.dispatchEvent(new PointerEvent("pointermove", at)));
  actions.push(() => { search.value = "12"; search.dispatchEvent(new Event("input")); });
  let longest = 0;
  for (const act of actions) {
    const start = performance.now();
    act();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    longest = Math.max(longest, performance.now() - start);
  }
  return longest;
}"""


def simulated(step: dict[str, Any], samples: int) -> tuple[dict[str, Any], dict[str, fedomics.Site]]:
    random, genes, sites = np.random.default_rng(1), [f"ENSG{number:011d}" for number in range(20_000)], {}
    base, effect = random.normal(6, 1.5, (len(genes), 1)), random.normal(0, 0.3, len(genes))
    for name in "abc":
        ill, ids = np.arange(samples // 3) % 2, [f"{name}{number}" for number in range(samples // 3)]
        logs = (
            base
            + np.outer(effect, ill)
            + random.normal(0, 0.3, base.shape)
            + random.normal(0, 0.4, (len(genes), len(ids)))
        )
        kind, values = ("counts", random.poisson(np.exp(logs))) if "tests" in step else ("intensities", logs + 15)
        sheet = pd.DataFrame({"group": np.where(ill, "ill", "well")}, ids)
        sites[name] = fedomics.Site(samples=sheet, **{kind: pd.DataFrame(values, genes, ids)})
    return {"name": "simulated", "variables": {"group": ["well", "ill"]}, "steps": [{"name": "step", **step}]}, sites


def measure(name: str, study: Any, sites: Any, page: Page, repeats: int) -> None:
    def run(reports: bool) -> dict[str, bytes]:
        _templates.cache_clear()
        with ExitStack() as stack:
            for target, value in () if reports else WITHOUT.items():
                stack.enter_context(patch(target, return_value=value))
            return fedomics.simulate(study, sites).files()

    report = run(True)["report.html"]
    whole, bare = seconds([lambda: run(True), lambda: run(False)], repeats)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "report.html")).write_bytes(report)
        [opening] = seconds([lambda: page.goto(path.as_uri())], repeats)
        action = page.evaluate(ACTIONS)
    cells = f"{whole:.2f} s", f"{whole - bare:.2f} s", f"{len(report) / 1e6:.2f} MB", f"{opening:.2f} s"
    row(name, *cells, f"{action:.0f} ms" if action else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    table("Study", "Run", "Added by the reports", "Size", "Opens in", "Slowest sort, search or hover")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
        for name in ("brca/lrt", "ecoli/rbe", "ecoli/learn"):
            study = REFERENCE / "studies" / f"{name}.toml"
            measure(name, study, sorted((study.parent / "sites").iterdir()), page, repeats)
        testing = {"method": "edger-lrt", "formula": "~ site + group", "tests": {"ill": {"term": "group"}}}
        measure("edger-lrt, 20,000 by 60", *simulated(testing, 60), page, repeats)
        correcting = {"method": "remove-batch-effect", "keep": "~ group"}
        measure("remove-batch-effect, 20,000 by 300", *simulated(correcting, 300), page, repeats)


if __name__ == "__main__":
    main()
