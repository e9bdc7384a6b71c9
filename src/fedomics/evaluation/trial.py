"""Every analysis of one split of the samples, scored against the pooled one."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fedomics.api import simulate
from fedomics.errors import PolicyError
from fedomics.evaluation import meta_analysis, splits, studies
from fedomics.evaluation.agreement import agreement
from fedomics.evaluation.meta_analysis import R_NAMES, SiteFit
from fedomics.evaluation.pool import Pool
from fedomics.evaluation.report import FEDERATED, POOLED
from fedomics.report.result import Result
from fedomics.stats.arrays import Ints
from fedomics.study.formula import SITE
from fedomics.study.hypotheses import variables_of
from fedomics.study.schema import Study
from fedomics.study.steps import Testing

Row = dict[str, Any]

GIVEN = "as-given"
FEWEST_SITES, MOST_SITES = 2, 10


@dataclass
class Trial:
    """Gathers the rows of the evaluation's two tables."""

    study: Study
    pool: Pool
    public_data: bool
    rows: list[Row] = field(default_factory=list)
    sites: list[Row] = field(default_factory=list)
    pooled: Result | None = None

    def splits(
        self, kinds: Sequence[str], counts: Sequence[int], seed: int, skipped: list[str]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Each split's kind, and each sample's site."""
        if FEWEST_SITES <= len(self.pool.policies) <= MOST_SITES:
            yield GIVEN, self.pool.origins
        nested = [name for name, kind in self.study.variables.items() if kind == "within-site"]
        units = splits.units_of(self.pool.samples, nested)
        for kind in (kind for kind in splits.KINDS if kind in kinds):
            reasons = defaultdict(list)
            for count in sorted(set(counts)):
                try:
                    places = splits.split(units, self._classes, kind, count, seed)
                except splits.ImpossibleSplitError as error:
                    reasons[str(error)].append(str(count))
                else:
                    yield kind, np.array([f"site{place + 1:02}" for place in places])
            skipped += [f"No {kind} split over {', '.join(some)} sites: {why}." for why, some in reasons.items()]

    def run(self, kind: str, labels: np.ndarray) -> None:
        names = sorted(set(labels))
        pooled = self._pooled(labels)
        federated, refusal = None, ""
        try:
            cut = {name: self.pool.site(name, labels == name) for name in names}
            federated = simulate(self.study.model_dump(), cut, public_data=self.public_data)
        except PolicyError as error:
            refusal = f"refused: {str(error).splitlines()[0].split(': ', 1)[-1].split('. ')[0]}"

        for step, test in self._tests():
            place = {"test": f"{step.name}/{test}", "split": kind, "sites": len(names)}
            want = pooled[step.name][test].rename(columns=R_NAMES)
            self.rows.append(place | {"method": POOLED} | _score(want, want) | {"seconds": _seconds(pooled)})
            if federated is None:
                self.rows.append(place | {"method": FEDERATED, "note": refusal})
            else:
                cost = {"rounds": federated.run["rounds"], "bytes": max(federated.run["bytes_sent"].values())}
                got = federated[step.name][test].rename(columns=R_NAMES)
                row = {"method": FEDERATED, "seconds": _seconds(federated), "note": _left_out(want, got)}
                self.rows.append(place | row | _score(want, got) | cost)
            self.rows += [place | row for row in self._meta_analyses(step, test, labels, want, place)]

    def _meta_analyses(
        self, step: Testing, test: str, labels: np.ndarray, want: pd.DataFrame, place: Row
    ) -> Iterator[Row]:
        hypothesis = step.tests[test].hypothesis(self.study.formulas[step.model])
        if hypothesis.null:
            yield from ({"method": m, "note": "no site can test this alone"} for m in meta_analysis.METHODS)
            return
        started, fits = time.perf_counter(), dict[str, SiteFit]()
        for name in sorted(set(labels)):
            site = self.pool.site(name, labels == name, want.index)
            fits[name] = fit = meta_analysis.fit_alone(self.study, step, test, site)
            classes = " / ".join(map(str, np.bincount(self._classes, labels == name).astype(int)))
            self.sites.append(place | {"site": name, "samples": fit.samples, "classes": classes, "did": fit.compromise})
        fitting = time.perf_counter() - started

        compromises = pd.Series([fit.compromise for fit in fits.values() if fit.compromise]).value_counts()
        note = "; ".join(f"{count} of {len(fits)} sites {what}" for what, count in compromises.items())
        signed = len(hypothesis.contrasts) == 1
        for method in meta_analysis.METHODS:
            started, p_values = time.perf_counter(), None
            if any(fit.table is not None for fit in fits.values()):
                p_values = meta_analysis.combine(method, [*fits.values()], want.index, signed, hypothesis.threshold)
            if p_values is None:
                yield {"method": method, "note": note if signed else "needs a test with one fold change"}
                continue
            numbers = {meta_analysis.FISHER: 1, meta_analysis.RANK_PRODUCT: 1}.get(method, 1 + signed)
            cost = {"seconds": fitting + time.perf_counter() - started, "rounds": 1, "bytes": 8 * numbers * len(want)}
            yield {"method": method, "note": note} | agreement(want["PValue"].to_numpy(), p_values) | cost

    def _pooled(self, labels: np.ndarray) -> Result:
        """It changes with the split only if some formula has `site`."""
        terms = (term for formula in self.study.formulas.values() for term in formula.terms)
        if self.pooled is None or any(SITE in term for term in terms):
            site = self.pool.site(POOLED, np.ones(len(labels), bool), None, **{studies.SITE_COLUMN: labels})
            self.pooled = simulate(studies.pooled(self.study), {POOLED: site}, public_data=True)
        return self.pooled

    def _tests(self) -> list[tuple[Testing, str]]:
        return [(step, test) for step in self.study.steps if isinstance(step, Testing) for test in step.tests]

    @cached_property
    def _classes(self) -> Ints:
        """The levels of the first test's first variable. A number is cut at its median."""
        step, test = self._tests()[0]
        tested = (name for name in variables_of(step.tests[test].term) if name != SITE)
        name = next(name for name in tested if self.study.variables[name] != "within-site")
        column = self.pool.samples[name]
        if self.study.variables[name] == "number":
            return (column > column.median()).to_numpy(np.int64)
        return self.study.formulas[step.model].codes(name, self.pool.samples)


def _score(want: pd.DataFrame, got: pd.DataFrame) -> dict[str, float]:
    features = want.index.union(got.index, sort=False)
    return agreement(*(table["PValue"].reindex(features).to_numpy() for table in (want, got)))


def _left_out(want: pd.DataFrame, got: pd.DataFrame) -> str:
    if not (count := len(want.index.difference(got.index))):
        return ""
    return f"{count:,} of {len(want):,} features have values at too few sites or samples, and count as not called"


def _seconds(result: Result) -> float:
    return float(sum(result.run["seconds"].values()))
