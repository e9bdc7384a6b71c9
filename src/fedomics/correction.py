"""A site's saved correction: the steps from its own values to corrected ones, for new samples of the same batches."""

import json
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from fedomics.errors import InputError
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.site import Site, load
from fedomics.methods.transforms import BatchAdjustment, CountsToLogCpm, Transform
from fedomics.study.formula import SITE, Kind
from fedomics.study.rules import FeatureRules, InputRules, SampleRules
from fedomics.study.steps import NORM_FACTOR

FORMAT = 1

_KINDS = {transform.kind: transform for transform in get_args(Transform)}
_ARRAYS = ("reference", "shift", "scale", "typical")


@dataclass(frozen=True)
class Correction:
    study: str
    site: str
    takes: str
    feature_rules: FeatureRules
    transforms: list[Transform]

    def apply(self, new: Site | str | PathLike[str]) -> pd.DataFrame:
        """Correct new samples, given as the study's were. Their sheet needs only the batch, unless that is the site.

        `attrs["left_out"]` of the result gives the reason for each feature that could not be corrected.
        """
        cohort: Cohort = load(new if isinstance(new, Site) else Path(new), self._input_rules()).cohort
        for transform in self.transforms:
            cohort = transform.apply(cohort)
        table = cohort.table().rename_axis("feature")
        if table.empty:
            raise InputError("none of these features is in the correction. Use the same kind of id as in the study.")
        table.attrs["left_out"] = cohort.left_out
        return table

    def to_json(self) -> bytes:
        steps = [{"kind": t.kind} | {f.name: _plain(getattr(t, f.name)) for f in fields(t)} for t in self.transforms]
        rules = self.feature_rules.model_dump(include={"duplicates", "strip_versions", "zeros", "logged"})
        heading = {"format": FORMAT, "study": self.study, "site": self.site, "takes": self.takes, "features": rules}
        return json.dumps(heading | {"steps": steps}, ensure_ascii=False, allow_nan=False).encode()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Correction":
        try:
            saved = json.loads(Path(path).read_bytes())
            if saved["format"] != FORMAT:
                raise InputError(f"{path} has format {saved['format']}, which needs a newer fedomics")
            steps = [_transform(**step) for step in saved["steps"]]
            return cls(saved["study"], saved["site"], saved["takes"], FeatureRules(**saved["features"]), steps)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a whole correction.json from a fedomics run") from None

    def _input_rules(self) -> InputRules:
        columns: dict[str, Kind] = {}
        for transform in self.transforms:
            if isinstance(transform, BatchAdjustment) and transform.variable != SITE:
                columns[transform.variable] = tuple(transform.batches)
            elif isinstance(transform, CountsToLogCpm) and transform.normalization == "given":
                columns[NORM_FACTOR] = "number"
        return InputRules(self.takes, columns, columns, SampleRules(), self.feature_rules, alone=True)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    return value.tolist() if isinstance(value, pd.Index) else value


def _transform(kind: str, **keys: Any) -> Transform:
    for name in keys.keys() & _ARRAYS:
        rows = [len(keys["batches"])] if name in ("shift", "scale") else []
        keys[name] = np.array(keys[name], float).reshape(*rows, len(keys["features"]))
    if "features" in keys:
        keys["features"] = pd.Index(keys["features"], dtype=str)
    return _KINDS[kind](**keys)
