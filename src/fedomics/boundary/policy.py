"""What a site refuses. Its own `site.toml` is the only source."""

from collections.abc import Sequence

from pydantic import Field

from fedomics.boundary.roster import Terms
from fedomics.boundary.sites import Group, Influence
from fedomics.errors import PolicyError, some
from fedomics.study.toml import Table

MOST_TO_OUTSIDER, _MOST_TO_INSIDER = 0.6, 0.9
_HOW_TO_LIFT = (
    "If the data are public, set public_data = true under [policy] in site.toml, or use simulate --public-data."
)


class Policy(Table):
    min_sites: int = Field(default=3, ge=1)
    min_group: int = Field(default=5, ge=1)
    allow_exact: bool = False
    public_data: bool = False

    @property
    def smallest_group(self) -> int:
        return 1 if self.public_data else self.min_group

    def check_terms(self, terms: Terms, sites: int) -> None:
        if sites < self.min_sites and not self.public_data:
            raise PolicyError(
                f"policy min_sites = {self.min_sites} refuses a run with {sites} site{'s' * (sites != 1)}: the fewer "
                f"sites, the more each learns about the others. Add sites. {_HOW_TO_LIFT}"
            )
        if terms.exact:
            self._require_consent(
                'precision "exact" can give away a patient\'s counts, and this site has not consented. Use the default '
                '"protected"'
            )
        if terms.normalizations > 1:
            self._require_consent(
                f"edgeR steps with {terms.normalizations} different normalisations, offsets or fixed dispersions add "
                "up to enough equations to expose a patient. Use one"
            )
        if terms.revealing:
            self.check_consent(terms.revealing)

    def check_consent(self, revealing: str) -> None:
        self._require_consent(f"{revealing} opens sums that can expose a patient. Change it")

    def _require_consent(self, danger_and_remedy: str) -> None:
        if not (self.allow_exact or self.public_data):
            raise PolicyError(
                f"{danger_and_remedy}, or set allow_exact = true under [policy] in site.toml. {_HOW_TO_LIFT}"
            )

    def check_influence(self, influence: Influence) -> None:
        """Refuse a group of one in disguise."""
        if self.smallest_group == 1:
            return
        exposed = (influence.to_outsider > MOST_TO_OUTSIDER) | (influence.to_insider > _MOST_TO_INSIDER)
        if exposed.any():
            names = some(name for name, is_exposed in zip(influence.sample_ids, exposed, strict=True) if is_exposed)
            raise PolicyError(
                f"policy min_group = {self.min_group} refuses this study: its totals would give away much of the "
                f"expression of {names}, which stands out by library size, by a covariate or in a difference between "
                "steps. Exclude such samples in site.toml, log a skewed covariate, simplify the formulas, or add "
                f"samples. {_HOW_TO_LIFT}"
            )


def check_groups(groups: Sequence[Group], min_group: int) -> None:
    """`min_group` is the strictest of all sites': only this site can tell what is left when it subtracts its part."""
    for label, own, total in groups:
        if 0 < total < min_group:
            problem = f"{label}: {total} in the whole study"
        elif 0 < total - own < min_group:
            problem = f"{label}: the other sites hold only {total - own}, and this site could subtract its own part"
        else:
            continue
        raise PolicyError(
            f"policy min_group = {min_group} refuses a small group of samples. {problem}. "
            f"Add samples, or merge or leave out rare levels. {_HOW_TO_LIFT}"
        )
