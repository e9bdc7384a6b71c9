"""Formulas: which terms are shared and which stay at a site, and their columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fedomics.stats.arrays import Bools, Floats
from fedomics.stats.local_effects import LocalEffects
from fedomics.study.notation import Term as Term
from fedomics.study.notation import coding, terms_in
from fedomics.study.toml import suggest

SITE = "site"
MOST_SHARED_COLUMNS = 40

Kind: TypeAlias = tuple[str, ...] | Literal["number", "within-site"]


class Column(NamedTuple):
    term: Term  # empty for the intercept
    variables: Term  # whose product it is ...
    levels: tuple[str | None, ...]  # ... each at this level, or None for a number

    @property
    def name(self) -> str:
        """As R would call it."""
        return ":".join(name + (level or "") for name, level in zip(self.variables, self.levels, strict=True))


@dataclass(frozen=True)
class Formula:
    """A term is local if it involves `site` or a within-site factor, or if such a term spans it."""

    text: str
    variables: Mapping[str, Kind]
    shared_terms: list[Term]
    local_terms: list[Term]

    @classmethod
    def parse(cls, text: str, variables: Mapping[str, Kind]) -> "Formula":
        known: dict[str, Kind] = {**variables, SITE: "within-site"}
        written = _terms(text, known)
        terms = [term for term in written if term]
        # A term of factors alone spans the intercept, so `~ 0 + group` is the same model as `~ group`.
        if () not in written and all("number" in (known[name] for name in term) for term in terms):
            raise ValueError(f"the formula {text!r} has no intercept. Remove the 0 or -1.")
        of_a_site = [term for term in terms if any(known[name] == "within-site" for name in term)]
        numbers = {name for name, kind in known.items() if kind == "number"}
        local = [t for t in terms if any(set(t) <= set(w) and not (set(w) - set(t)) & numbers for w in of_a_site)]
        nested = [term[0] for term in of_a_site if len(term) == 1 and term != (SITE,)]
        if nested and (SITE,) in terms:
            raise ValueError(
                f"the design is not of full rank: 'site' cannot be told apart from {nested[0]!r}, whose levels each "
                "belong to one site. Remove site from the formula: the model stays the same."
            )
        formula = cls(text, known, [term for term in terms if term not in local], local)
        formula._check_size()
        return formula

    @cached_property
    def columns(self) -> list[Column]:
        """The shared columns, in R's treatment coding. Local groups take the place of the intercept."""
        # Terms that a local term spans still decide how the shared interactions around them are coded.
        coded = [t for t in self.local_terms + self.shared_terms if all(self.variables[n] != "within-site" for n in t)]
        kinds = {name: self.variables[name] for term in coded for name in term}
        sizes = tuple((name, len(kind) if isinstance(kind, tuple) else 0) for name, kind in kinds.items())
        columns = []
        for term, parts in coding(((), *coded), sizes):
            levels = tuple(None if level is None else kinds[name][level] for name, level in parts)
            columns.append(Column(term, tuple(name for name, _ in parts), levels))
        return list(filter(self._is_shared, columns))

    def shared_matrix(self, samples: pd.DataFrame) -> Floats:
        cells = {name: samples[name].to_numpy() for term in self.shared_terms for name in term}
        matrix = np.ones((len(samples), len(self.columns)))
        for values, column in zip(matrix.T, self.columns, strict=True):
            for name, level in zip(column.variables, column.levels, strict=True):
                values *= cells[name] if level is None else cells[name] == level
        return matrix

    def local_effects(self, samples: pd.DataFrame) -> LocalEffects:
        """The term of factors with the most levels here gives the groups. Other local terms become columns."""
        if not self.local_terms or not len(samples):
            return LocalEffects.none(len(samples))
        cells = {term: self._cells(term, samples) for term in self.local_terms}
        grouping = max(filter(self.is_categorical, self.local_terms), key=lambda term: cells[term].max())
        columns = [np.empty((len(samples), 0))]
        for term in self.local_terms:
            if not set(term) - {SITE} <= set(grouping):
                numbers = samples[[name for name in term if self.variables[name] == "number"]].to_numpy(float)
                columns.append(np.eye(cells[term].max() + 1)[cells[term]] * numbers.prod(axis=1, keepdims=True))
        return LocalEffects.of(cells[grouping], np.hstack(columns))

    def shared_groups(self, samples: pd.DataFrame) -> dict[str, Bools]:
        """Which of the samples fall in each level, or combination of levels, of the shared terms."""
        groups = {"all samples": np.ones(len(samples), bool)}
        for factors in filter(None, map(self._factors, self.shared_terms)):
            codes = np.array([self.codes(name, samples) for name in factors]).T
            for cell in np.ndindex(*(len(self.variables[name]) for name in factors)):
                label = ", ".join(f"{name} = {self.variables[name][i]}" for name, i in zip(factors, cell, strict=True))
                groups[label] = np.all(codes == cell, axis=1)
        return groups

    @property
    def terms(self) -> list[Term]:
        return self.local_terms + self.shared_terms

    def _check_size(self) -> None:
        if self.local_terms and not self._has_groups:
            raise ValueError(f"the formula {self.text!r} gives each site a slope but no intercept. Add `+ site`.")
        for name in {name for term in self.shared_terms for name in self._factors(term)}:
            if len(self.variables[name]) < 2:
                raise ValueError(f"samples.keep leaves fewer than two levels of {name!r}. Take it out of the formula.")
        cells = [np.prod([float(len(self.variables[name])) for name in self._factors(t)]) for t in self.shared_terms]
        if max(cells, default=1) > 2 * MOST_SHARED_COLUMNS or len(self.columns) > MOST_SHARED_COLUMNS:
            raise ValueError(
                f"the formula has more than {MOST_SHARED_COLUMNS} shared coefficients. Declare factors whose levels "
                'each belong to one site, such as patients, as "within-site".'
            )

    @property
    def _has_groups(self) -> bool:
        return any(map(self.is_categorical, self.local_terms))

    def _is_shared(self, column: Column) -> bool:
        return column.term in self.shared_terms if column.term else not self._has_groups

    def is_categorical(self, term: Term) -> bool:
        return all(self.variables[name] != "number" for name in term)

    def _factors(self, term: Term) -> list[str]:
        return [name for name in term if self.variables[name] != "number"]

    def codes(self, factor: str, samples: pd.DataFrame) -> np.ndarray:
        position = {level: index for index, level in enumerate(self.variables[factor])}
        return np.array([position[cell] for cell in samples[factor].tolist()], np.int64)

    def _cells(self, term: Term, samples: pd.DataFrame) -> np.ndarray:
        factors = [name for name in self._factors(term) if name != SITE]
        return samples.groupby(factors).ngroup().to_numpy() if factors else np.zeros(len(samples), np.int64)


def formula_text(terms: Iterable[Term]) -> str:
    """
    >>> formula_text([("site",), ("cell type", "age")])
    '~ site + `cell type`:age'
    """
    return f"~ {' + '.join(map(written_term, terms)) or 1}"


def written_term(term: Term) -> str:
    return ":".join(name if name.isidentifier() else f"`{name}`" for name in term)


def variables_in(text: str, variables: Mapping[str, Kind]) -> set[str]:
    return {name for term in _terms(text, {**variables, SITE: "within-site"}) for name in term}


def _terms(text: str, variables: Mapping[str, Kind]) -> list[Term]:
    terms = terms_in(text)
    for name in (name for term in terms for name in term if name not in variables):
        hint = "Add it to the sample sheets as a column." if "(" in name else suggest(name, variables)
        raise ValueError(f"the formula uses {name!r}, which is not under [variables]. {hint}")
    return terms
