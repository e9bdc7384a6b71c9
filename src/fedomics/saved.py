"""What a saved correction and a saved model share: steps as JSON, and reading new samples."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pydantic_core

from fedomics.errors import InputError
from fedomics.inputs.cohort import Cohort
from fedomics.inputs.given import Site, as_source
from fedomics.inputs.site import load
from fedomics.methods.transforms import BatchAdjustment, CountsToLogCpm, Transform
from fedomics.study.formula import SITE, Kind
from fedomics.study.rules import FeatureRules, InputRules, SampleRules
from fedomics.study.steps import NORM_FACTOR

_KINDS = {transform.kind: transform for transform in get_args(Transform)}
_ARRAYS = ("reference", "shift", "scale", "typical")


def to_json(content: dict[str, Any]) -> bytes:
    """NaN in an array is null. Any other number that is not finite raises, because it would not read back."""
    return pydantic_core.to_json(_plain(content), inf_nan_mode="null")


@contextmanager
def opened(path: str | PathLike[str], known_format: int, kind: str) -> Iterator[dict[str, Any]]:
    """The file's content. Whatever is wrong with it, there or in the block, becomes a plain error."""
    try:
        saved = json.loads(Path(path).read_bytes())
        if saved["format"] != known_format:
            raise InputError(f"{path} has format {saved['format']}, which needs a newer fedomics")
        yield saved
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, OverflowError):
        raise InputError(f"{path} is not a whole {kind} from a fedomics run") from None


def saved_rules(rules: FeatureRules) -> dict[str, Any]:
    return rules.model_dump(include={"duplicates", "strip_versions", "zeros", "logged"})


def saved_steps(transforms: Iterable[Transform]) -> list[dict[str, Any]]:
    return [{"kind": t.kind} | {field.name: getattr(t, field.name) for field in fields(t)} for t in transforms]


def loaded_steps(steps: Iterable[dict[str, Any]]) -> list[Transform]:
    return [_transform(**step) for step in steps]


def sheet_columns(transforms: Iterable[Transform]) -> dict[str, Kind]:
    columns: dict[str, Kind] = {}
    for transform in transforms:
        if isinstance(transform, BatchAdjustment) and transform.variable != SITE:
            columns[transform.variable] = tuple(transform.batches)
        elif isinstance(transform, CountsToLogCpm) and transform.normalization == "given":
            columns[NORM_FACTOR] = "number"
    return columns


def read_new(
    new: Site | str | PathLike[str], matrix: str, takes: str, rules: FeatureRules, columns: dict[str, Kind]
) -> Cohort:
    named = {matrix: takes} if matrix else {}
    input_rules = InputRules(takes, columns, columns, SampleRules(), rules, alone=True, matrices=named)
    return load(as_source(new), input_rules).cohort.matrices[matrix]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if isinstance(value, np.ndarray | pd.Index):
        array = np.asarray(value)
        if array.dtype.kind == "f" and np.isinf(array).any():
            raise ValueError("cannot save an infinite number")
        return array.tolist()
    if isinstance(value, float) and not np.isfinite(value):
        raise ValueError("cannot save a number that is not finite")
    return value


def _transform(kind: str, **keys: Any) -> Transform:
    for name in keys.keys() & _ARRAYS:
        rows = [len(keys["batches"])] if name in ("shift", "scale") else []
        keys[name] = np.array(keys[name], float).reshape(*rows, len(keys["features"]))
    if "features" in keys:
        keys["features"] = pd.Index(keys["features"], dtype=str)
    return _KINDS[kind](**keys)
