"""All samples in one place, from which sites can be cut."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from fedomics.errors import InputError
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.given import Site
from fedomics.inputs.site import Checked
from fedomics.study.schema import Study


def matrices_of(study: Study, cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Features by samples, named as the fields of `Site`."""
    arrays = {"counts" if study.input_rules.takes == "counts" else "intensities": cohort.values}
    if cohort.offsets is not None and cohort.offsets_kind:
        arrays[cohort.offsets_kind] = np.exp(cohort.offsets) if cohort.offsets_kind == "lengths" else cohort.offsets
    return {stem: pd.DataFrame(values.T, cohort.features, cohort.samples.index) for stem, values in arrays.items()}


@dataclass(frozen=True)
class Pool:
    """Matrices are features by samples, named as the fields of `Site`."""

    matrices: dict[str, pd.DataFrame]
    samples: pd.DataFrame
    origins: np.ndarray  # the folder that each sample came from
    policies: dict[str, dict[str, object]]  # by folder

    @classmethod
    def of(cls, study: Study, sites: Mapping[str, Checked]) -> "Pool":
        cohorts = [site.cohort for site in sites.values()]
        counts, kinds = study.input_rules.takes == "counts", {cohort.offsets_kind for cohort in cohorts}
        join = pd.Index.intersection if counts else pd.Index.union
        features = reduce(lambda a, b: join(a, b, sort=False), (cohort.features for cohort in cohorts))
        if not len(features):
            raise InputError("the folders have no feature id in common. Use one kind of id in all.")
        if len(kinds) > 1 and any(getattr(step, "offsets", "none") not in ("none", "samples") for step in study.steps):
            raise InputError('only some folders have lengths or offsets. Supply them in all, or set offsets = "none".')

        origins = np.repeat(list(sites), [len(cohort.samples) for cohort in cohorts])
        samples = pd.concat([cohort.samples for cohort in cohorts])
        samples.index = pd.Index(origins + "/" + samples.index.to_numpy(str), name="sample")
        for name, kind in study.input_rules.columns.items():
            if kind == "within-site":
                samples[name] = samples.groupby([origins, name]).ngroup().map("level{}".format)

        own, ids = [matrices_of(study, cohort) for cohort in cohorts], samples.index.rename(None)
        matrices = {
            stem: pd.concat([tables[stem].reindex(features) for tables in own], axis=1).set_axis(ids, axis=1)
            for stem in own[0]
            if all(stem in tables for tables in own)
        }
        return cls(matrices, samples, origins, {name: site.policy.model_dump() for name, site in sites.items()})

    def site(self, name: str, members: np.ndarray, features: pd.Index | None = None, **columns: np.ndarray) -> Site:
        """A simulated site has the first folder's policy. `columns` are added to its sheet."""
        rows = slice(None) if features is None else features
        matrices = {kind: table.loc[rows, members] for kind, table in self.matrices.items()}
        policy = self.policies.get(name, next(iter(self.policies.values())))
        return Site(samples=self.samples.assign(**columns)[members], settings={"policy": policy}, **matrices)
