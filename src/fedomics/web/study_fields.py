"""How the study's keys appear in the form. A key that is not listed here still gets a plain field."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

_MAIN = {
    "formula": ("Formula", "What to adjust for and to test, as in R: ~ site + age + condition"),
    "batch": ("Batch", "site, or a variable"),
    "keep": ("Keep the effects of", "As a formula: ~ condition"),
    "k": ("Number of clusters", "One number, or a range such as 2-6"),
    "label": ("Compare the clusters with", "A variable with levels"),
    "target": ("Predict", "A variable with levels"),
    "term": ("Variable", ""),
    "level": ("Level", "Empty tests it as a whole"),
    "versus": ("Against", ""),
}
_FURTHER = {
    "precision": ("Precision", "exact can give away a patient, and needs each site's consent"),
    "masking": ("Masking", "compensator needs one more party"),
    "matrices": ("Matrices", "Only if each site has several. Separate the names with commas"),
    "drop_missing": ("Leave out samples with a missing value", ""),
    "duplicates": ("A feature on several rows", ""),
    "strip_versions": ("Strip versions from ids", ""),
    "zeros": ("Zero intensities are", ""),
    "logged": ("Intensities are surely logs", ""),
    "min_site_values": ("Fewest values per feature and site", ""),
    "filter": ("Filter weak genes", ""),
    "dispersion": ("Fixed dispersion", "Only without replicates"),
    "contrast": ("Contrast", "Such as B - (A + C)/2. Separate several with semicolons"),
    "lfc": ("Log2 fold change to exceed", ""),
    "missing": ("Features with missing values", ""),
    "max_features": ("Features tried at a node", ""),
}
_OWN_PLACE = ("name", "method", "tests", "variables", "samples", "features", "steps", "annotation")


class Field(NamedTuple):
    key: str
    label: str
    hint: str
    default: str
    choices: Sequence[str]
    is_main: bool


def fields_of(model: type[BaseModel]) -> list[Field]:
    fields = []
    for key, info in model.model_fields.items():
        if key not in _OWN_PLACE and not isinstance(info.default, dict):
            label, hint = (_MAIN | _FURTHER).get(key, (key.replace("_", " ").capitalize(), ""))
            choices = ("yes", "no") if info.annotation is bool else _choices(info)
            default = "" if info.is_required() else as_text(info.default)
            fields.append(Field(key, label, hint, default, choices, key in _MAIN or info.is_required()))
    return fields


def _choices(info: FieldInfo) -> list[str]:
    """Those that the key's `any_case` lists."""
    return [choice for rule in info.metadata for choice in get_args(getattr(rule, "json_schema_input_type", None))]


def as_text(value: object) -> str:
    """As it would be typed.

    >>> as_text(True), as_text(None), as_text(["a", "b, c"])
    ('yes', '', 'a, "b, c"')
    """
    if isinstance(value, list | tuple):
        words = map(str, value)
        return ", ".join('"{}"'.format(w.replace('"', '""')) if {",", '"'} & set(w) else w for w in words)
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else "" if value is None else str(value)
