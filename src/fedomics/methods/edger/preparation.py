"""The start of every method on counts: the design, the filter and the library sizes."""

from typing import NamedTuple

import pandas as pd

from fedomics.boundary.sites import Sites
from fedomics.inputs.cohort import Cohort
from fedomics.methods import design as designs
from fedomics.methods.design import Design, pooled_design
from fedomics.methods.edger import filtering, normalization
from fedomics.methods.edger.filtering import Selection, select_genes
from fedomics.methods.edger.normalization import Libraries, normalize
from fedomics.methods.outcome import Outcome
from fedomics.study.formula import Formula
from fedomics.study.steps import OnCounts

RELEASES = (*designs.RELEASES, *filtering.RELEASES, *normalization.RELEASES)


class Prepared(NamedTuple):
    design: Design
    selection: Selection
    features: pd.Index
    libraries: Libraries
    outcome: Outcome  # with the tables and notices about all this


def prepare_counts(step: OnCounts, formula: Formula, cohort: Cohort, sites: Sites) -> Prepared:
    sites.phase("design")
    return filter_and_normalize(step, pooled_design(formula, cohort.samples, sites), cohort, sites)


def filter_and_normalize(step: OnCounts, design: Design, cohort: Cohort, sites: Sites) -> Prepared:
    sites.phase("filtering")
    selection = select_genes(cohort.values, design, step.filter, sites)
    features = cohort.features[selection.kept]

    sites.phase("normalisation")
    libraries = normalize(selection, step.normalization, cohort.samples, design.samples, sites)

    outcome = Outcome(figures={"samples": design.samples, "features": len(features)})
    outcome.list_dropped(cohort.features, selection.reasons)
    outcome.own["libraries"] = libraries.table(cohort.samples.index)
    if len(capped := features[selection.capped]):
        outcome.shared["capped"] = pd.DataFrame({"count": selection.totals[selection.capped]}, capped)
        outcome.notices.append(
            f"genes with counts in one sample only: {len(capped):,}. Their results use the count in capped.tsv in "
            "place of that patient's own."
        )
    return Prepared(design, selection, features, libraries, outcome)
