"""The study's table of gene annotation, whose columns are added to the results."""

import json
from pathlib import Path

import pandas as pd

from fedomics.errors import InputError, StudyError
from fedomics.inputs.cells import as_text, without_versions
from fedomics.inputs.formats.content import Location
from fedomics.inputs.formats.tables import read_words
from fedomics.study.rules import FeatureRules


def read_annotation(rules: FeatureRules, study_folder: Path) -> pd.DataFrame | None:
    """One row per feature id. Where the file has several, the first counts."""
    if rules.annotation is None:
        return None
    if not (path := study_folder / rules.annotation).is_file():
        raise StudyError(f"features.annotation: there is no file {rules.annotation!r} beside the study file")
    try:
        table = read_words(Location(path, path.name), "annotation")
    except InputError as error:
        raise StudyError(f"features.annotation: {path.name}: {error}") from None
    ids = without_versions(as_text(table.index)) if rules.strip_versions else as_text(table.index)
    return table.set_axis(ids, axis=0).loc[~ids.duplicated(), ~table.columns.duplicated()]


def annotation_to_json(annotation: pd.DataFrame | None) -> bytes:
    return b"null" if annotation is None else annotation.to_json(orient="split").encode()


def annotation_from_json(text: str | bytes) -> pd.DataFrame | None:
    keys = json.loads(text)
    return None if keys is None else pd.DataFrame(**keys, dtype=str)
