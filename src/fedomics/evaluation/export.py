"""Site folders as a run reads them, written as plain tables for `reproduce.R`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fedomics.api import Location, load_study, named_sites, read_sites
from fedomics.errors import StudyError
from fedomics.evaluation.pool import matrices_of
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.given import Site
from fedomics.report.tsv import to_tsv
from fedomics.storage import write_private_folder
from fedomics.study.schema import Study
from fedomics.study.steps import Correction


def export(
    study: Location | Mapping[str, Any], sites: Mapping[str, Site | Location] | Iterable[Location], out: Location
) -> None:
    """Write a folder for each site in `out`, with `site.toml` and the study's rules for samples and ids applied."""
    loaded, _ = load_study(study, None)
    if loaded.matrices:
        raise StudyError("export takes a study of one matrix. Write a study for each.")
    files: dict[str, bytes] = {}
    for name, site in read_sites(loaded, named_sites(sites), public_data=False).items():
        tables = {stem: table.rename_axis("feature") for stem, table in matrices_of(loaded, site.cohort).items()}
        tables["samples"] = _sheet(loaded, site.cohort).rename_axis("sample")
        files |= {f"{name}/{stem}.tsv": to_tsv(table) for stem, table in tables.items()}
    write_private_folder(Path(out), files)


def _sheet(study: Study, cohort: Cohort) -> pd.DataFrame:
    batches = {step.batch for step in study.steps if isinstance(step, Correction)}
    own = [name for name in batches if study.variables.get(name) == "within-site"]
    if cohort.last_batch is None or not own:
        return cohort.samples
    return cohort.samples.assign(**{".last_batch": (cohort.samples[own] == cohort.last_batch).any(axis=1).astype(int)})
