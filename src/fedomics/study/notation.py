"""R's notation for models, read by patsy: the terms that a formula stands for, and how their factors are coded.

patsy sees only stand-ins, v0, v1 and so on, so that users' spellings cannot confuse it. Nothing in a formula is run.
"""

import re
from functools import cache
from itertools import product
from typing import TypeAlias

import numpy as np
import patsy

Term: TypeAlias = tuple[str, ...]  # variables; none for the intercept
Product: TypeAlias = list[tuple[str, int | None]]  # variables, each with the number of a level, or None for a number

_NAME = re.compile(r"`([^`]+)`|(?!\d+(?![\w.]))([\w.]+)")
_STAND_IN = re.compile(r"v(\d+)")


@cache
def terms_in(text: str) -> list[Term]:
    """Main effects come first, as in R.

    >>> terms_in("~ `cell type` * dose + age")
    [(), ('cell type',), ('dose',), ('age',), ('cell type', 'dose')]
    """
    names: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        if match[0] == ".":
            raise ValueError("name each variable in the formula, in place of the dot")
        if (name := match[1] or match[2]) not in names:
            names.append(name)
        return f"v{names.index(name)}"

    plain = " ".join(_NAME.sub(stand_in, text).replace("^", "**").split())
    # Each `*` can double the number of terms, and a power does worse.
    powers = [int(power) for power in re.findall(r"\*\*[\s(+]*(\d{1,9})", plain)]
    if len(text) > 2000 or plain.count("*") - 2 * len(powers) > 10 or sum(powers) > 4:
        raise ValueError("the formula has too many terms")
    if "|" in plain or "~" in plain[1:]:
        raise ValueError(f"write the formula {text!r} with nothing left of ~ and no |, such as '~ site + condition'")
    unquoted = re.sub(r"`[^`]+`", "``", text)
    if "%in%" in unquoted:
        raise ValueError(f"cannot read the formula {text!r}: write a:b in place of b %in% a")
    if call := re.search(r"([^\W\d][\w.]*)\(", unquoted):
        raise ValueError(
            f"the formula calls {call[1]}(), and functions are not run. Add its result to the sample sheets as a "
            "column, or put a name that has brackets in backticks."
        )
    if stray := re.search(r"[^\w ~+\-*/:(),]", plain):
        raise ValueError(f"cannot read the formula {text!r}: put a name that has {stray[0]} in backticks")
    try:
        terms = patsy.ModelDesc.from_formula(plain).rhs_termlist
    except (patsy.PatsyError, RecursionError) as error:
        raise ValueError(f"cannot read the formula {text!r}: {str(error).splitlines()[0]}") from None

    def spelled(factor: patsy.EvalFactor) -> str:
        return _STAND_IN.sub(lambda match: names[int(match[1])], factor.code)

    return sorted((tuple(map(spelled, term.factors)) for term in terms), key=len)


@cache
def coding(terms: tuple[Term, ...], sizes: tuple[tuple[str, int], ...]) -> list[tuple[Term, Product]]:
    """Each column of R's treatment coding, with its term. `sizes` has each variable's levels, or 0 for a number."""
    factors = {name: patsy.LookupFactor(f"v{place}") for place, (name, _) in enumerate(sizes)}
    names = {factor: name for name, factor in factors.items()}
    row = {
        factors[name].name(): patsy.builtins.C([0], levels=range(size)) if size else np.zeros(1) for name, size in sizes
    }
    written = {term: patsy.Term([factors[name] for name in term]) for term in terms}
    (design,) = patsy.design_matrix_builders([list(written.values())], lambda: iter([row]), patsy.EvalEnvironment([]))

    def levels(part: patsy.SubtermInfo, factor: patsy.LookupFactor) -> list[tuple[str, int | None]]:
        contrast = part.contrast_matrices.get(factor)
        return [(names[factor], level) for level in (contrast.matrix.argmax(axis=0).tolist() if contrast else [None])]

    return [
        (term, [*reversed(column)])  # the first factor changes fastest
        for term in sorted(terms, key=len)
        for part in design.term_codings[written[term]]
        for column in product(*(levels(part, factor) for factor in reversed(part.factors)))
    ]
