"""What an audit found, as tables and in words."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from fedomics.auditing.exposure import OUTSIDER
from fedomics.boundary.policy import MOST_TO_OUTSIDER
from fedomics.text import printable

_HEADINGS = {
    "exposure": "exposure",
    "recovered": "recovered",
    "exact_counts": "exact counts",
    "values_given_away": "values known",
    "likeness": "likeness",
}


@dataclass(frozen=True, repr=False)
class Audit:
    samples: pd.DataFrame  # a row per study, adversary, site and sample
    features: int  # that were watched
    releases: dict[str, float]  # how many opened numbers of each were about one feature, on average
    not_examined: list[str]  # releases that were opened, and that the audit has no measure for
    refusals: dict[str, str]  # by study: why the sites' own policies would not have run it

    def worst(self) -> pd.DataFrame:
        """For each study and adversary, the largest of each figure, and the sample with the largest exposure."""
        groups = self.samples.groupby(["study", "adversary"], sort=False)
        largest = self.samples.filter(["exposure", "likeness"]).max(axis=1).fillna(0)
        most = largest.groupby(["study", "adversary"], sort=False)
        return groups.max().assign(sample=[f"{site}: {sample}" for *_, site, sample in most.idxmax()])

    def __repr__(self) -> str:
        lines = []
        for study, table in self.worst().dropna(axis=1, how="all").groupby("study", sort=False):
            shown = table.droplevel("study").rename(columns=_HEADINGS | {"sample": "most exposed"}).rename_axis(None)
            largest = table.loc[study, OUTSIDER].filter(["exposure", "likeness"]).max()
            verdict = "ABOVE" if largest > MOST_TO_OUTSIDER else "within"
            limit = f"{verdict} the limit of {MOST_TO_OUTSIDER:.0%}"
            lines.append(f"{study}: an outsider recovers up to {largest:.0%} of a sample, {limit}.")
            lines += [f"The sites' policies refuse it: {self.refusals[study]}"] if study in self.refusals else []
            lines += [*shown.to_string(float_format="{:.2f}".format, na_rep="-").split("\n"), ""]
        lines += [
            f"Each figure is the largest of any sample, over {self.features} features. Exposure is the share of its",
            "variance that the totals give back. The next two come from really rebuilding it. A value counts as known",
            "at an exposure of 95%.",
        ]
        if self.not_examined:
            lines += textwrap.wrap(f"NOT EXAMINED, as they mix many features: {', '.join(self.not_examined)}.", 110)
        return "\n".join(map(printable, lines))
