"""A site's saved correction: the steps from its own values to corrected ones, for new samples of the same batches."""

from dataclasses import dataclass
from os import PathLike

import pandas as pd

from fedomics.errors import InputError
from fedomics.inputs.given import Site
from fedomics.methods.transforms import Transform
from fedomics.saved import loaded_steps, opened, read_new, saved_rules, saved_steps, sheet_columns, to_json
from fedomics.study.rules import FeatureRules

FORMAT = 1


@dataclass(frozen=True)
class Correction:
    study: str
    site: str
    takes: str
    feature_rules: FeatureRules
    transforms: list[Transform]
    matrix: str = ""  # its name, if the study had several

    def apply(self, new: Site | str | PathLike[str]) -> pd.DataFrame:
        """Correct new samples, given as the study's were. Their sheet needs only the batch, unless that is the site.

        `attrs["left_out"]` of the result gives the reason for each feature that could not be corrected.
        """
        cohort = read_new(new, self.matrix, self.takes, self.feature_rules, sheet_columns(self.transforms))
        for transform in self.transforms:
            cohort = transform.apply(cohort)
        table = cohort.table().rename_axis("feature")
        if table.empty:
            raise InputError("none of these features is in the correction. Use the same kind of id as in the study.")
        table.attrs["left_out"] = cohort.left_out
        return table

    def to_json(self) -> bytes:
        heading = {"format": FORMAT, "study": self.study, "site": self.site, "takes": self.takes}
        heading |= {"matrix": self.matrix} if self.matrix else {}
        return to_json(heading | {"features": saved_rules(self.feature_rules), "steps": saved_steps(self.transforms)})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Correction":
        with opened(path, FORMAT, "correction.json") as saved:
            rules, steps = FeatureRules(**saved["features"]), loaded_steps(saved["steps"])
            return cls(saved["study"], saved["site"], saved["takes"], rules, steps, saved.get("matrix", ""))
