"""What a test asks about a formula's coefficients."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.stats.arrays import Floats
from fedomics.study.contrast import Cell, cell_weights
from fedomics.study.formula import Formula, Term, formula_text
from fedomics.study.toml import suggest


class Hypothesis(NamedTuple):
    """contrasts @ coefficients = 0"""

    contrasts: Floats  # [df, shared columns]
    names: list[str]
    description: str
    null_is_one_way: bool  # has one free mean per cell of some factors, and nothing else
    threshold: float = 0.0  # in place of zero, the contrast is at most this far from it, in log2
    null: Formula | None = None  # in place of contrasts, where the coefficients are the sites' own

    def beyond(self, threshold: float) -> "Hypothesis":
        if not threshold:
            return self
        if len(self.contrasts) != 1:
            raise ValueError("`lfc` needs a test with one fold change. Give a `level` or a single `contrast`.")
        return self._replace(threshold=threshold, description=f"{self.description}, by over {threshold:g} log2")

    def fold_change_columns(self, prefix: str) -> list[str]:
        """As R names them, but numbered where R's spelling would make two alike."""
        names = [prefix + re.sub(r"[^\w.]", ".", name) for name in self.names]
        if len(set(names)) < len(names):
            return [f"{name}.{number}" for number, name in enumerate(names, start=1)]
        return ["logFC"] if len(names) == 1 else names


def of_term(formula: Formula, term_text: str, level: str | None, versus: str | None) -> Hypothesis:
    """One level against another or, without `level`, the whole term."""
    if level is None and versus is not None:
        raise ValueError("`versus` needs a `level`")
    term = _find(formula, term_text)
    if level is None:
        return _whole(formula, term) if term in formula.shared_terms else _between_sites(formula, term)
    levels = _factors(formula, term, "level")[0]
    if len(term) > 1:
        raise ValueError(f"`level` needs a single factor, and {term_text!r} is not one. Test the whole term.")
    versus = levels[0] if versus is None else versus
    for name in (level, versus):
        if name not in levels:
            raise ValueError(f"{term[0]} has no level {name!r}. {suggest(name, levels)}")
    if level == versus:
        raise ValueError(f"{level!r} is compared with itself. Give another `level` or `versus`.")
    contrast = _on_columns(formula, term, {(level,): 1.0, (versus,): -1.0})
    one_way = formula.terms == [term] or (len(levels) == 2 and _is_one_way_without(formula, term))
    description = f"{term[0]}: {level} against {versus}{_held_at(formula, term)}"
    return Hypothesis(contrast[None], [level], description, one_way)


def of_contrasts(formula: Formula, term_text: str, texts: list[str]) -> Hypothesis:
    """Sums of a factor's levels, or of an interaction's cells. R: makeContrasts on a design of group means."""
    _factors(formula, _find(formula, term_text), "contrast")
    term = variables_of(term_text)  # cells are written in the user's order
    levels = _factors(formula, term, "contrast")
    rows = []
    for text in texts:
        weights = cell_weights(text, levels)
        _check_free_of_local_terms(formula, term, weights, text)
        rows.append(_on_columns(formula, term, weights))
    if np.linalg.matrix_rank(rows, tol=1e-9 * np.abs(rows).max()) < len(rows):
        raise ValueError("a contrast is zero, or follows from the others. Remove it.")
    description = f"{':'.join(term)}: {' and '.join(texts)}{_held_at(formula, term)}"
    return Hypothesis(np.array(rows), [str(number + 1) for number in range(len(rows))], description, False)


def variables_of(term_text: str) -> Term:
    """
    >>> variables_of("cell type : `status:ch1`")
    ('cell type', 'status:ch1')
    """
    return tuple(dict.fromkeys(name.strip(" `") for name in re.findall(r"(?:`[^`]*`|[^:])+", term_text)))


def _find(formula: Formula, term_text: str) -> Term:
    for term in formula.terms:
        if set(term) == set(variables_of(term_text)):
            return term
    testable = [term for term in formula.terms if term in formula.shared_terms or len(term) > 1]
    choices = [":".join(f"`{name}`" if ":" in name else name for name in term) for term in testable]
    raise ValueError(f"{term_text!r} is not a term of {formula.text!r}. {suggest(term_text, choices)}")


def _factors(formula: Formula, term: Term, key: str) -> list[tuple[str, ...]]:
    """The levels of each variable in a shared term of factors."""
    if set(term) not in map(set, formula.shared_terms):
        raise _stays_local(term)
    levels = [kind for name in term if isinstance(kind := formula.variables[name], tuple)]
    if len(levels) < len(term):
        wanted = "a single factor" if key == "level" else "a term of factors"
        raise ValueError(f"`{key}` needs {wanted}, and {':'.join(term)!r} is not one. Test the whole term.")
    return levels


def _stays_local(term: Term) -> ValueError:
    return ValueError(f"{':'.join(term)!r} is fitted separately at each site and never leaves it, so it has no test")


def _on_columns(formula: Formula, term: Term, weights: dict[Cell, float]) -> Floats:
    """The weighted sum of the cells' rows in the design. Other variables are at their reference level, or zero."""
    others = {name: kind[0] if isinstance(kind, tuple) else 0.0 for name, kind in formula.variables.items()}
    cells = pd.DataFrame([others | dict(zip(term, cell, strict=True)) for cell in weights])
    contrast = np.array(list(weights.values())) @ formula.shared_matrix(cells)
    return np.where(np.abs(contrast) > 1e-12 * max(map(abs, weights.values())), contrast, 0.0)


def _check_free_of_local_terms(formula: Formula, term: Term, weights: dict[Cell, float], text: str) -> None:
    for local in filter(formula.is_categorical, formula.local_terms):
        if places := [place for place, name in enumerate(term) if name in local]:
            margins = pd.Series(weights).groupby(level=places).sum()
            if margins.abs().max() > 1e-9:
                raise ValueError(f"{text!r} depends on {':'.join(local)!r}, which each site fits by itself")


def _whole(formula: Formula, term: Term) -> Hypothesis:
    indices = [index for index, column in enumerate(formula.columns) if column.term == term]
    kind, what = formula.variables[term[0]], f"any effect of {':'.join(term)}"
    if len(term) == 1 and len(indices) == 1:
        what = f"{term[0]}: {kind[1]} against {kind[0]}" if isinstance(kind, tuple) else f"each unit of {term[0]}"
    contrasts, names = np.eye(len(formula.columns))[indices], [formula.columns[index].name for index in indices]
    return Hypothesis(contrasts, names, what + _held_at(formula, term), _is_one_way_without(formula, term))


def _between_sites(formula: Formula, term: Term) -> Hypothesis:
    """Whether an effect differs between sites: the model in which each has its own, against one in which they agree."""
    own = tuple(name for name in term if formula.variables[name] == "within-site")
    effect = tuple(name for name in term if name not in own)
    if not own or not effect:
        raise _stays_local(term)
    others = [other for other in formula.terms if other != term]
    if wider := [other for other in others if set(term) < set(other)]:
        raise ValueError(f"{':'.join(term)!r} is part of {':'.join(wider[0])!r}. Test that term, or remove it.")
    if set(effect) not in map(set, others) or all(formula.variables[n] != "within-site" for t in others for n in t):
        raise ValueError(f"write {' * '.join((*own, *effect))} in the formula, so that it has the common effect too")
    null = Formula.parse(formula_text(others), formula.variables)
    description = f"whether the effect of {':'.join(effect)} differs by {':'.join(own)}"
    return Hypothesis(np.empty((0, len(formula.columns))), [], description, False, null=null)


def _is_one_way_without(formula: Formula, tested: Term) -> bool:
    terms = [term for term in formula.terms if term != tested]
    names = {name for term in terms for name in term}
    widest = max(terms, key=len, default=())
    return set(widest) == names and formula.is_categorical(widest) and not set(tested) <= names


def _held_at(formula: Formula, term: Term) -> str:
    """Beside an interaction, a main effect is the effect at the other variables' reference values, as in R."""
    others = {name: None for wider in formula.shared_terms if set(term) < set(wider) for name in wider}
    values = [
        f"{name} = {0 if formula.variables[name] == 'number' else formula.variables[name][0]}"
        for name in others
        if name not in term
    ]
    return f", at {' and '.join(values)}" if values else ""
