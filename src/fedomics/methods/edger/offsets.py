"""The GLM's counts, design and offsets: library sizes, gene lengths, or numbers that the sites supply."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import LIBRARY_SUMS, OFFSET_KINDS, OFFSET_MEANS
from fedomics.boundary.sites import Sites
from fedomics.errors import InputError, StudyError
from fedomics.inputs.cohort import Cohort
from fedomics.methods.design import pooled_design
from fedomics.methods.edger import preparation
from fedomics.methods.edger.filtering import Selection
from fedomics.methods.edger.glm import Model
from fedomics.methods.edger.normalization import Libraries, normalize
from fedomics.methods.outcome import Outcome
from fedomics.stats.arrays import Floats
from fedomics.study.formula import Formula
from fedomics.study.steps import OFFSET, Edger

RELEASES = (*preparation.RELEASES, OFFSET_KINDS, OFFSET_MEANS)

_FILES = {"lengths": "lengths", "genes": "offsets"}  # the study's word, and the site's matrix
_LARGEST, _FARTHEST = 100.0, 20.0  # natural logs: in themselves, and from a gene's mean
_NOTICES = {
    "lengths": "the sites' gene lengths are used as offsets, as tximport recommends.",
    "genes": "the sites' offsets are used in place of library sizes.",
}


class Counts(NamedTuple):
    model: Model
    libraries: Libraries  # for logCPM, which ignores offsets
    features: pd.Index
    outcome: Outcome


def check_own(step: Edger, cohort: Cohort) -> None:
    if step.offsets == "samples":
        _check_logged(cohort.samples[OFFSET].to_numpy(float))
    if step.offsets in _FILES and len(cohort.samples) and cohort.offsets_kind != _FILES[step.offsets]:
        raise InputError(f'the study has offsets = "{step.offsets}". Add a matrix named {_FILES[step.offsets]}.*')


def model_counts(step: Edger, formula: Formula, cohort: Cohort, sites: Sites) -> Counts:
    """R: filterByExpr and calcNormFactors, then any scaleOffset. With lengths, it is tximport's recipe."""
    sites.phase("design")
    check_own(step, cohort)
    own_kinds = OFFSET_KINDS.of([step.offsets == "auto" and cohort.offsets_kind == kind for kind in _FILES.values()])
    design = pooled_design(formula, cohort.samples, sites, own_kinds, replicated=step.needs_replicates)
    kind = _common_kind(design.alongside[0], len(sites.names)) if step.offsets == "auto" else step.offsets

    plain = step.model_copy(update={"normalization": "none"}) if kind == "lengths" else step
    _, selection, features, libraries, outcome = preparation.filter_and_normalize(plain, design, cohort, sites)
    outcome.figures |= {f"offsets_{kind}": 1} if kind != "none" else {}
    if step.offsets == "auto" and kind != "none":
        outcome.notices.append(f'{_NOTICES[kind]} To ignore them, set offsets = "none".')

    offsets, by_gene = np.log(libraries.relative), None
    if kind == "samples":
        given = _centred(cohort.samples[[OFFSET]].to_numpy(float), design.samples, sites)
        offsets = _relative(given, design.samples, sites)[:, 0]
    elif kind != "none":
        own = cohort.values if cohort.offsets is None else cohort.offsets  # the hub has no rows
        own = own.take(selection.kept, axis=1)
        if kind == "lengths":
            own[:, selection.capped] = 0.0  # their mean length would describe the one patient who has them
        by_gene = _centred(own, design.samples, sites)
        if kind == "lengths":
            corrected = _normalize_without_lengths(step, selection, by_gene, cohort.samples, design.samples, sites)
            outcome.own["libraries"] = corrected.table(cohort.samples.index)
            by_gene += np.log(corrected.relative)[:, None]
        offsets, by_gene = np.zeros(len(offsets)), _relative(by_gene, design.samples, sites)
    model = Model(selection.counts, offsets, design, selection.totals / design.samples, by_gene)
    return Counts(model, libraries, features, outcome)


def _common_kind(holders: Floats, sites: int) -> str:
    if not holders.any():
        return "none"
    if holders.max() < sites:
        raise StudyError(
            f"of {sites} sites, {holders[0]:.0f} have gene lengths and {holders[1]:.0f} have offsets. Supply the same "
            'at every site, or set offsets = "none" in this step.'
        )
    return list(_FILES)[holders.argmax()]


def _check_logged(offsets: Floats) -> None:
    if np.abs(offsets).max(initial=0) > _LARGEST:
        raise InputError(f"an offset is {np.abs(offsets).max():g}, and offsets are natural logarithms. Take its log.")


def _centred(offsets: Floats, samples: int, sites: Sites) -> Floats:
    """Less each column's mean over all sites."""
    _check_logged(offsets)
    (means,) = sites.sum(OFFSET_MEANS.of(offsets.sum(axis=0) / samples))
    centred = offsets - means
    if np.abs(centred).max(initial=0) > _FARTHEST:
        raise InputError(f"some offsets lie over {_FARTHEST:g} from all sites' mean. Use natural logs of one unit.")
    return centred


def _relative(offsets: Floats, samples: int, sites: Sites) -> Floats:
    """Shifted so that each column's exponentials average 1, as library sizes do in `Model`."""
    (means,) = sites.sum(OFFSET_MEANS.of(np.exp(offsets).sum(axis=0) / samples))
    return offsets - np.log(means)


def _normalize_without_lengths(
    step: Edger, selection: Selection, log_lengths: Floats, sheet: pd.DataFrame, samples: int, sites: Sites
) -> Libraries:
    counts = selection.counts * np.exp(-log_lengths)
    capped = selection.library_sizes - selection.counts.sum(axis=1)
    sizes = sites.assume_known(lambda: counts.sum(axis=1) + capped)
    (total,) = sites.sum(LIBRARY_SUMS.of(sizes.sum()))
    totals = selection.totals * (total / selection.totals.sum())
    corrected = selection._replace(counts=counts, library_sizes=sizes, totals=totals)
    return normalize(corrected, step.normalization, sheet, samples, sites)
