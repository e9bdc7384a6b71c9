"""The Python interface to the evaluation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fedomics.api import Location, load_study, named_sites, read_sites
from fedomics.errors import FedomicsError, InputError, StudyError
from fedomics.evaluation import splits, studies
from fedomics.evaluation.pool import Pool
from fedomics.evaluation.report import COLUMNS, Evaluation, check_free
from fedomics.evaluation.trial import FEWEST_SITES, GIVEN, MOST_SITES, Trial
from fedomics.inputs.given import Site
from fedomics.study.toml import suggest

SITE_COUNTS = (2, 3, 5, 10)


def evaluate(
    study: Location | Mapping[str, Any],
    data: Mapping[str, Site | Location] | Iterable[Location],
    *,
    out: Location | None = None,
    sites: Sequence[int] = SITE_COUNTS,
    kinds: Sequence[str] = splits.KINDS,
    seed: int | None = None,
    precision: str | None = None,
    public_data: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """Compare the federated analysis, and four meta-analyses, with the pooled one.

    `data` is one pooled folder, or several sites as for `simulate`. The samples are dealt out to each number of `sites`
    in each of the `kinds` of split. Everything stays on this machine.
    """
    whole, _ = load_study(study, precision)
    tested = studies.tests_only(whole)
    if not sites or not all(FEWEST_SITES <= count <= MOST_SITES for count in sites):
        raise FedomicsError(f"a split has between {FEWEST_SITES} and {MOST_SITES} sites")
    if unknown := [kind for kind in kinds if kind not in (GIVEN, *splits.KINDS)]:
        raise FedomicsError(f"there is no split {unknown[0]!r}. {suggest(unknown[0], splits.KINDS)}")
    if out is not None:
        check_free(Path(out))

    progress("reading")
    loaded = read_sites(whole, named_sites(data), public_data=False)

    trial, skipped = Trial(tested, Pool.of(tested, loaded), public_data), list[str]()
    for kind, labels in trial.splits(kinds, sites, whole.seed if seed is None else seed, skipped):
        progress(f"{kind}, {len(set(labels))} sites")
        try:
            trial.run(kind, labels)
        except (StudyError, InputError) as error:
            skipped.append(f"The {kind} split over {len(set(labels))} sites could not be analysed: {error}")
    if not trial.rows:
        raise FedomicsError("\n".join(["no split could be evaluated.", *skipped]))
    evaluation = Evaluation(whole.name, pd.DataFrame(trial.rows, columns=COLUMNS), pd.DataFrame(trial.sites), skipped)
    if out is not None:
        evaluation.save(out)
    return evaluation
