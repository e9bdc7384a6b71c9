"""Feature ids: which system they belong to, and one row for each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedomics.errors import some
from fedomics.inputs.cells import without_versions
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.limits import LONGEST_CELL
from fedomics.inputs.review import Review
from fedomics.stats.arrays import Bools, Floats
from fedomics.study.rules import InputRules

_UNIPROT = r"([OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d([A-Z][A-Z\d]{2}\d){1,2})(-\d+)?"
_SYSTEMS = {
    "Ensembl gene ids": r"ENSG\d+",
    "Ensembl gene ids with versions": r"ENSG\d+\.\d+(_\w+)?",
    "Ensembl gene ids, not human": r"ENS[A-Z]+G\d+",
    "Ensembl gene ids with versions, not human": r"ENS[A-Z]+G\d+\.\d+",
    "Ensembl transcript ids": r"ENS[A-Z]*T\d+",
    "Ensembl transcript ids with versions": r"ENS[A-Z]*T\d+\.\d+(_\w+)?",
    "RefSeq ids": r"[NX][MRP]_\d+",
    "RefSeq ids with versions": r"[NX][MRP]_\d+\.\d+",
    "numbers, such as Entrez ids": r"\d+",
    "UniProt accessions": rf"{_UNIPROT}(;.*)?",
    "several ids joined by |": r".+\|.+",
    "gene symbols": r"[A-Z][A-Z\d.;-]{1,30}",
    "gene symbols in mixed case": r"[A-Z][a-z][a-z\d.-]{0,12}",
}
ID_SYSTEMS = (*_SYSTEMS, "other ids")

_MONTH = r"(jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DATE = rf"\d{{1,2}}(\. |[-. ]){_MONTH}(-\d+)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d.*|\d+/\d+/\d+|\d\d\.\d\d\.\d{{4}}"
_DAY_NUMBER = r"(3[6-9]|4\d)\d{3}"  # a date that lost its format


def id_system(ids: pd.Index) -> str:
    """That of most ids."""
    glimpse = ids[:: len(ids) // 200 + 1]
    fits = (name for name, form in _SYSTEMS.items() if 2 * glimpse.str.fullmatch(form).sum() > len(glimpse))
    return next(fits, ID_SYSTEMS[-1])


def one_row_each(cohort: Cohort, rules: InputRules, review: Review) -> Cohort:
    ids, lengths = cohort.features, cohort.features.str.len()
    unnamed = np.asarray((lengths == 0) | (lengths > LONGEST_CELL))
    if unnamed.any():
        review.problem(
            f"feature number {', '.join(map(str, np.flatnonzero(unnamed)[:5] + 1))} needs an id of 1 to "
            f"{LONGEST_CELL:,} characters, in the first column. Give it one, or remove the row."
        )
        cohort = cohort.take(np.flatnonzero(~unnamed))
        ids = cohort.features
    if (damaged := np.asarray(ids.str.contains("\0", regex=False))).any():
        review.problem(f"the feature id {some(ids[damaged])} has a NUL character. Save the table again.")
    if (dates := _are_dates(ids)).any():
        listed = some(ids[dates].unique(), 50)
        review.note(f"the feature ids {listed} look like gene symbols that a spreadsheet made into dates")
    if rules.features.strip_versions:
        cohort = replace(cohort, features=without_versions(ids))
    if len(cohort.features.array.unique()) == len(ids):  # has_duplicates would keep a Python copy of every id
        return cohort

    rule = rules.features.duplicates
    if rule != "stop":  # MARC1 and MARCH1 both become 1-Mar, and are not one gene
        twice = dates & cohort.features.duplicated(keep=False)
        cohort = cohort.without(
            np.where(twice, "a date on several rows, which may be different genes", "").astype(object)
        )
    repeated = cohort.features.duplicated()
    names = some(cohort.features[repeated].unique(), 10)
    if rule == "stop":
        review.problem(
            f"the feature {names} is on several rows. Make the ids unique, or set "
            'duplicates = "sum" or "first" under [features] in the study.'
        )
    elif rule == "sum" and rules.takes == "logs" and names:
        review.problem('logged values cannot be summed. Make the ids unique, or set duplicates = "first" in the study.')
    elif names:
        review.note(f"merged the rows of {names} (duplicates = {rule})")
    return _summed(cohort) if rule == "sum" and not review.problems else cohort.take(np.flatnonzero(~repeated))


def _are_dates(ids: pd.Index) -> Bools:
    dates = np.asarray(ids.str.fullmatch(_DATE, case=False))
    numbers = np.asarray(ids.str.isdigit())
    if 0 < numbers.sum() < len(ids) / 100:
        return dates | np.asarray(ids.str.fullmatch(_DAY_NUMBER))
    return dates


def _summed(cohort: Cohort) -> Cohort:
    def total(values: Floats) -> Floats:
        return pd.DataFrame(values.T, cohort.features).groupby(level=0, sort=False).sum(min_count=1).to_numpy().T.copy()

    offsets = cohort.offsets
    if offsets is not None:  # the length that keeps count over length, the abundance, as it is
        weights = cohort.values + 1e-9
        offsets = np.log(total(weights) / total(weights / np.exp(offsets)))
    return replace(cohort, features=cohort.features.unique(), values=total(cohort.values), offsets=offsets)
