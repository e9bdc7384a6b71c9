"""A study in plain words, for the person who must approve it."""

import json
import math
import textwrap

from fedomics.boundary.history import Addition
from fedomics.boundary.policy import MOST_TO_OUTSIDER
from fedomics.boundary.releases import DECLARED, Release
from fedomics.methods import agreement
from fedomics.run import method_of
from fedomics.study.catalogue import CATALOGUE
from fedomics.study.formula import Kind
from fedomics.study.schema import Study
from fedomics.study.steps import Step
from fedomics.text import printable

_WIDTH = 110
_PAGE = """# Releases

Every kind of sum that can leave a site. The gate sends nothing else, and records each in the ledger first.
`fedomics check` lists those of one study. Coefficients are the shared ones, and rounding is at protected precision.
This page is generated from the declarations in `src/fedomics/boundary`.

| Release | What its total says | Numbers | Rounding |
|---|---|---|---|
"""
_PRECISIONS = {
    "protected": "sums are few and rounded, so that they cannot be solved for one patient",
    "exact": "ALL DIGITS ARE KEPT, and the totals can give away a patient's counts",
}
_MASKINGS = {
    "pairwise": "this site's part of a sum stays hidden unless all other sites collude",
    "compensator": "this site's part of a sum stays hidden unless the compensator colludes with the hub",
}


def releases_of(study: Study) -> list[Release]:
    """All that the study may release. The gate refuses anything else."""
    modules = (agreement, *map(method_of, study.steps))
    names = {release.name for module in modules for release in module.RELEASES}
    return [release for name, release in DECLARED.items() if name in names]


def describe(study: Study) -> str:
    columns = [f"  {name}: {_kind(kind)}" for name, kind in study.input_rules.columns.items()]
    kept = [f"  {name} is {' or '.join(values)}" for name, values in study.samples.keep.items()]
    coefficients = [f"{len(study.formulas[s.model].columns)} in {s.name}" for s in study.steps if s.model != "~ 1"]
    lines = [
        f"Study: {study.name}",
        f"Precision {study.precision}: {_PRECISIONS[study.precision]}.",
        f"Masking {study.masking}: {_MASKINGS[study.masking]}.",
        *(["", f"It reads these matrices: {', '.join(study.matrices)}"] if study.matrices else []),
        *(["", "It reads these columns of the sample sheet:", *columns] if columns else []),
        *(["", "It takes only the samples whose", *kept] if kept else []),
        "",
        "Its steps:",
        *(line for number, step in enumerate(study.steps, start=1) for line in _step(number, step)),
        "",
        "What can leave this site: masked sums, of which only the total over all sites is opened.",
        *(f"  {release.name}: {release.reveals} Numbers: {release.size}." for release in releases_of(study)),
        *(["", f"Shared coefficients: {', '.join(coefficients)}."] if coefficients else []),
        "",
        "Sample ids, each sample's values, local level names, file names and error messages stay here.",
    ]
    return _wrapped(lines)


def describe_addition(addition: Addition) -> str:
    limit = f"ABOVE the limit of {MOST_TO_OUTSIDER:.0%}" if addition.together > MOST_TO_OUTSIDER else "within the limit"
    lines = [
        "This site has already sent sums about these samples. The totals of all such studies add up:",
        *(f"  {line}" for line in addition.earlier),
        f"So far, up to {addition.before:.0%} of a sample's variance could be recovered. With this study it is about "
        f"{addition.together:.0%}, for {addition.sample}: {limit}.",
        "That estimate takes the other sites to be like this one. `fedomics audit --with` measures it on data at hand.",
    ]
    return _wrapped(lines)


def _wrapped(lines: list[str]) -> str:
    return "\n".join(textwrap.fill(printable(line), _WIDTH, subsequent_indent=" " * 6) for line in lines)


def releases_page() -> str:
    """docs/releases.md"""
    rows = [f"| `{r.name}` | {r.reveals} | {r.size} | {_rounding(r)} |" for r in DECLARED.values()]
    return _PAGE + "\n".join(rows) + "\n"


def _rounding(release: Release) -> str:
    return "whole" if release.resolution == 1 else f"2^{math.log2(release.resolution):.0f}"


def _kind(kind: Kind) -> str:
    if isinstance(kind, tuple):
        return ", ".join(kind)
    return "a number" if kind == "number" else "labels that never leave this site"


def _step(number: int, step: Step) -> list[str]:
    keys = step.model_dump(mode="json", exclude={"name", "method"}, exclude_defaults=True)
    settings = [
        f"{key}.{name} = {json.dumps(entry, ensure_ascii=False)}" if name else f"{key} = {entry}"
        for key, value in keys.items()
        for name, entry in (value.items() if isinstance(value, dict) else [("", value)])
    ]
    return [f"  {number}. {step.name}: {CATALOGUE[step.method].purpose}", *(f"       {line}" for line in settings)]
