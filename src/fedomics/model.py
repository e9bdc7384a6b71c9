"""A saved classifier: the forest, and the way from a new site's files to its inputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from fedomics.correction import Correction
from fedomics.errors import InputError, some
from fedomics.inputs.given import Site
from fedomics.methods.classifier import Classifier, ModelInput, prediction_table
from fedomics.methods.transforms import OTHER_SCALE, BatchAdjustment
from fedomics.saved import loaded_steps, opened, read_new, saved_rules, saved_steps, sheet_columns, to_json
from fedomics.stats.forest import LEAF, Forest
from fedomics.study.formula import SITE, Kind
from fedomics.study.rules import FeatureRules

FORMAT = 1

_FEWEST_TO_CENTRE = 5
_NODE_TYPES = {"feature": np.int64, "threshold": float, "missing_right": bool, "left": np.int64, "counts": np.int64}


@dataclass(frozen=True)
class Model:
    study: str
    feature_rules: FeatureRules
    takes: dict[str, str]  # the scale of each matrix
    classifier: Classifier

    def predict(
        self, new: Site | str | PathLike[str], corrections: Iterable[Correction] = (), centre: bool = True
    ) -> pd.DataFrame:
        """Each new sample's class and probabilities. Their files are as the study's were, and need no labels.

        If the study corrected batches, each new batch is centred on the study's means, unless `centre` is false. A site
        that took part can give its own `corrections` instead. `attrs["notes"]` of the result says what was done.
        """
        own = {correction.matrix: correction for correction in corrections}
        batches = {matrix.name: matrix.batches for matrix in self.classifier.inputs}
        for name, given in own.items():
            corrected = [step.variable for step in given.transforms if isinstance(step, BatchAdjustment)]
            if given.study != self.study or corrected != batches.get(name):
                raise InputError(
                    f"that correction is not the one that the model's values had in the study {self.study!r}. "
                    "Give the correction.json of the last correction before the forest."
                )

        notes: list[str] = []
        tables = []
        for matrix in self.classifier.inputs:
            correction = own.get(matrix.name)
            table = correction.apply(new).T if correction else self._logs(matrix, new, centre, notes)
            tables.append(_model_features(matrix, table, notes))
        values = pd.concat(tables, axis=1)
        if len(sparse := values.index[values.isna().mean(axis=1) > 0.9]):
            raise InputError(f"{some(sparse)} has values for under a tenth of the model's features. Exclude it.")
        probabilities = self.classifier.forest.probabilities(values.to_numpy())
        predictions = prediction_table(values.index, self.classifier.classes, probabilities)
        predictions.attrs["notes"] = list(dict.fromkeys(notes))
        return predictions

    def to_json(self) -> bytes:
        target, classes, inputs, forest = self.classifier
        matrices = [
            {"name": name, "takes": self.takes[name], "steps": saved_steps(transforms)}
            | {"batches": batches, "features": features, "centres": centres}
            for name, transforms, batches, features, centres in inputs
        ]
        heading = {"format": FORMAT, "study": self.study, "target": target, "classes": classes}
        rules = saved_rules(self.feature_rules)
        return to_json(heading | {"features": rules, "matrices": matrices, "forest": forest._asdict()})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Model":
        with opened(path, FORMAT, "model.json") as saved:
            inputs = [
                ModelInput(
                    matrix["name"],
                    loaded_steps(matrix["steps"]),
                    list(matrix["batches"]),
                    pd.Index(matrix["features"], dtype=str),
                    np.array(matrix["centres"], float).reshape(len(matrix["features"])),
                )
                for matrix in saved["matrices"]
            ]
            nodes = (np.array(saved["forest"][name], kind) for name, kind in _NODE_TYPES.items())
            forest = Forest._make([int(saved["forest"]["trees"]), *nodes])
            classifier = Classifier(saved["target"], list(saved["classes"]), inputs, forest)
            _check(classifier)
            takes = {matrix["name"]: matrix["takes"] for matrix in saved["matrices"]}
            return cls(saved["study"], FeatureRules(**saved["features"]), takes, classifier)

    def _logs(
        self, matrix: ModelInput, new: Site | str | PathLike[str], centre: bool, notes: list[str]
    ) -> pd.DataFrame:
        """Samples by features, after the study's first steps and with each batch centred."""
        batches = matrix.batches * centre
        columns: dict[str, Kind] = dict.fromkeys((name for name in batches if name != SITE), "within-site")
        columns |= sheet_columns(matrix.transforms)
        cohort = read_new(new, matrix.name, self.takes[matrix.name], self.feature_rules, columns)
        for transform in matrix.transforms:
            cohort = transform.apply(cohort)
        table = cohort.table().T.reindex(columns=matrix.features)
        for name in batches:
            labels = pd.Series("this site", table.index) if name == SITE else cohort.samples[name]
            if (sizes := labels.value_counts()).min() < _FEWEST_TO_CENTRE:
                raise InputError(
                    f"the study corrected batches, and {sizes.idxmin()!r} has only {sizes.min()} of the "
                    f"{_FEWEST_TO_CENTRE} samples that centring a new one needs. If this site took part, give its "
                    "correction.json with --correction. If the values are corrected already, use --no-centre."
                )
            table = table - table.groupby(labels).transform("mean") + matrix.centres
            notes.append("centred each batch on the study's means, which assumes a similar mix of classes in it")
        return table


def _model_features(matrix: ModelInput, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    table, place = table.reindex(columns=matrix.features), matrix.name and f" in {matrix.name}"
    absent = matrix.features[table.isna().all()]
    if 2 * len(absent) > len(matrix.features):
        raise InputError(
            f"{len(absent):,} of the model's {len(matrix.features):,} features{place} have no value here, such as "
            f"{some(absent, 3)}. Use the same kind of id as in the study."
        )
    if len(absent):
        notes.append(f"{len(absent):,} of the model's {len(matrix.features):,} features{place} count as missing")
    distances = (table - matrix.centres).median(axis=1).abs()
    if len(far := table.index[distances > OTHER_SCALE]):
        raise InputError(
            f"{some(far)} lies {distances.max():.0f} log units from the study's samples{place}. "
            "Give values on the scale that the study began with."
        )
    return table


def _check(classifier: Classifier) -> None:
    """A model comes from elsewhere. Every walk down a tree must end, and stay within the arrays."""
    forest, features = classifier.forest, sum(len(matrix.features) for matrix in classifier.inputs)
    nodes, splits = len(forest.feature), np.flatnonzero(forest.feature != LEAF)
    if not (
        0 < forest.trees <= nodes
        and len(splits)
        and all(array.shape == (nodes,) for array in forest[1:-1])
        and forest.counts.shape == (nodes, len(classifier.classes))
        and forest.counts.min() >= 0
        and np.all((forest.feature >= LEAF) & (forest.feature < features))
        and np.all((forest.left[splits] > splits) & (forest.left[splits] < nodes - 1))
    ):
        raise ValueError
