"""Running folders that were prepared for fedRBE: a translation to a study, and fedRBE's output files."""

import io
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from fedomics.api import named_sites, simulate
from fedomics.errors import InputError, some
from fedomics.inputs.fedrbe import BATCH, Prepared
from fedomics.inputs.sources import FedRbeSite
from fedomics.report.folder import check_folder, write_folder
from fedomics.report.result import Result, contents
from fedomics.report.tsv import to_tsv, tsv_pieces
from fedomics.simulation import collect
from fedomics.stats.threads import WORKERS
from fedomics.storage import Content

STEP = "correction"


def run_fedrbe(folders: Iterable[Path], out: Path, public_data: bool = False, zeros: str = "check") -> Result:
    """Correct the folders, and write fedRBE's three files per site beside the usual ones, and `study.toml`."""
    folders = list(folders)
    check_folder(out, [STEP, "study.toml"])
    with ThreadPoolExecutor(WORKERS) as threads:
        opened = collect({name: threads.submit(_read, Path(str(path))) for name, path in named_sites(folders).items()})
    sites = {name: site.prepared for name, site in opened.items()}
    study, notices = translate(sites, zeros)
    result = simulate(study, opened, public_data=public_data, progress=True)
    result.run["steps"][STEP]["notices"] += notices

    files: dict[str, Content] = {"study.toml": tomli_w.dumps(study).encode()}
    covariates = [name for name in study["variables"] if name != BATCH]
    for name, site in sites.items():
        corrected = result.sites[name].tables[STEP]["corrected"]
        own_order = site.intensities.index.intersection(result[STEP]["variance"].index, sort=False)
        corrected = corrected.reindex(own_order).rename_axis(site.intensities.index.name)
        design = site.samples.loc[corrected.columns, covariates].T.rename_axis(corrected.index.name)
        pieces = partial(tsv_pieces, separator=site.config.separator, missing="")
        below = islice(pieces(design.astype(str)), 1, None)  # without its header
        files[f"sites/{name}/only_batch_corrected_data.csv"] = pieces(corrected)
        files[f"sites/{name}/full_corrected_data.csv"] = chain(pieces(corrected), below)
        files[f"sites/{name}/report.txt"] = _report(name, site, covariates, result).encode()
    write_folder(out, contents(result, files), partial(print, file=sys.stderr))
    return result


def translate(sites: Mapping[str, Prepared], zeros: str) -> tuple[dict[str, Any], list[str]]:
    """The study that does what the folders' settings ask, and notices about it."""
    listed = dict.fromkeys(name for site in sites.values() for name in site.config.covariates)
    covariates = [name for name in listed if all(name in site.config.covariates for site in sites.values())]
    notices = [
        f"the covariate {name!r} is not kept: not every site lists it." for name in listed if name not in covariates
    ]
    if reserved := [name for name in covariates if name.casefold() in (BATCH, "site") or "`" in name]:
        raise InputError(f"a covariate cannot be named {some(reserved)}. Rename it; batches go in batch_col.")
    if len({site.config.normalizationMethod for site in sites.values()}) > 1:
        raise InputError("the sites' config.yml files differ in normalizationMethod. Use the same at all sites.")

    correction = {"name": STEP, "method": "remove-batch-effect", "batch": BATCH}
    correction["keep"] = "~ " + (" + ".join(f"`{name}`" for name in covariates) or "1")
    logged = any(site.config.normalizationMethod for site in sites.values())
    batches = sum(site.samples[BATCH].nunique() for site in sites.values())
    study = {
        "name": "fedRBE",
        "variables": {name: _kind(name, sites) for name in covariates} | {BATCH: "within-site"},
        "features": {"zeros": zeros, "min_site_values": batches + len(covariates) + 1},
        "steps": [{"name": "log", "method": "log2", "add": 1}] * logged + [correction | {"site_order": _order(sites)}],
    }
    return study, notices


def _read(folder: Path) -> FedRbeSite:
    if not (site := FedRbeSite.open(folder)):
        raise InputError(f"{folder} has no config.yml or config.yaml with the key flimmaBatchCorrection")
    return site


def _kind(name: str, sites: Mapping[str, Prepared]) -> str | list[str]:
    """A covariate with two values marks groups, to which the rules on small groups apply."""
    levels = sorted({cell.casefold(): cell for site in sites.values() for cell in site.samples[name]}.values())
    numeric = pd.to_numeric(pd.Series(levels).str.replace(",", "."), errors="coerce").notna().all()
    return "number" if numeric and len(levels) != 2 else levels


def _order(sites: Mapping[str, Prepared]) -> list[str]:
    """By position if every site has one, and otherwise by name, with the site of the reference batch last."""
    references = [name for name, site in sites.items() if site.config.reference_batch]
    if len(references) > 1:
        raise InputError(f"the sites {some(references)} each set reference_batch. Only one may.")
    if any(site.config.position is None for site in sites.values()):
        return sorted(sites, key=lambda name: (name in references, name))
    order = sorted(sites, key=lambda name: (sites[name].config.position, name))
    if references and references != order[-1:]:
        raise InputError(f"site {references[0]} sets reference_batch, so it needs the highest position")
    return order


def _report(name: str, site: Prepared, covariates: list[str], result: Result) -> str:
    own = result.sites[name]
    adjustment: Any = own.corrections[STEP].transforms[-1]
    effects = pd.DataFrame(-adjustment.shift.T, adjustment.features, adjustment.batches).dropna(how="all")
    sections = {
        "Features left out": own.tables[STEP]["dropped"],
        "Batch effects that were subtracted": effects,
        "Design": site.samples[[*covariates, BATCH]].rename_axis("sample"),
    }
    text = io.StringIO()
    print(f"Site {name}", *result.summary(), sep="\n", file=text)
    for title, table in sections.items():
        print(f"\n{title}\n{to_tsv(table).decode()}", end="", file=text)
    return text.getvalue()
