"""The pooled design matrix, which no party ever holds: its rank, its groups, and a well-scaled basis for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedomics.boundary.releases import DESIGN_PRODUCTS, GROUP_SIZES, Part
from fedomics.boundary.sites import Group, Sites
from fedomics.errors import StudyError
from fedomics.stats.arrays import Floats
from fedomics.stats.local_effects import LocalEffects
from fedomics.study.formula import Formula
from fedomics.study.hypotheses import Hypothesis

RELEASES = (GROUP_SIZES, DESIGN_PRODUCTS)

_NUMBER_SPREAD = 0.3  # a number is scaled to this standard deviation, about that of a 0/1 column


@dataclass(frozen=True)
class Design:
    """This party's rows, in a basis whose columns are orthogonal over all sites and each span about 1."""

    local: LocalEffects
    shared: Floats  # [own samples, shared]
    plain: Floats  # the same, before the local effects were removed from it
    to_formula: Floats  # takes coefficients in this basis to those of the formula's columns
    squares: Floats  # each column's sum of squares over all sites, after the local effects
    constant: Floats  # the coefficients that raise every sample by 1; zeros where local effects do that
    samples: int  # at all sites
    residual_df: int
    groups: Sequence[Group] = ()
    alongside: Sequence[Floats] = ()  # the totals of other parts that shared its round

    @classmethod
    def intercept_only(cls, other: "Design") -> "Design":
        own, samples, one = len(other.shared), other.samples, np.ones(1)
        return cls(
            local=LocalEffects.none(own),
            shared=np.ones((own, 1)),
            plain=np.ones((own, 1)),
            to_formula=np.eye(1),
            squares=one * samples,
            constant=one,
            samples=samples,
            residual_df=samples - 1,
        )

    def shared_leverages(self) -> Floats:
        return np.sum(self.shared**2 / self.squares, axis=1)

    def leverages(self) -> Floats:
        return self.local.leverages() + self.shared_leverages()

    def without(self, contrasts: Floats, sites: Sites) -> tuple["Design", Floats]:
        """The design in which the contrasts are zero, and the matrix that projects coefficients onto it."""

        def null_space() -> tuple[Floats, Floats, Floats]:
            lengths = np.sqrt(self.squares)
            constraints = np.linalg.qr((contrasts @ self.to_formula / lengths).T)[0]
            # Stay close to the old columns, so that each new one still spans about 1.
            free = np.eye(len(lengths)) - constraints @ constraints.T
            directions = np.empty((len(lengths), 0))
            for _ in range(len(lengths) - len(contrasts)):
                best = free[:, np.argmax(np.diag(free))] / np.sqrt(np.diag(free).max())
                directions, free = np.column_stack([directions, best]), free - np.outer(best, best)
            basis = directions / lengths[:, None]
            basis /= np.linalg.norm(basis, axis=0)
            squares = self.squares @ basis**2
            return basis, squares, (basis * self.squares[:, None] / squares).T

        basis, squares, projection = sites.once(null_space)
        smaller = replace(
            self,
            shared=self.shared @ basis,
            plain=self.plain @ basis,
            to_formula=self.to_formula @ basis,
            squares=squares,
            constant=projection @ self.constant,
            residual_df=self.residual_df + len(contrasts),
        )
        return smaller, projection


def pooled_design(
    formula: Formula, samples: pd.DataFrame, sites: Sites, *alongside: Part, replicated: bool = True
) -> Design:
    """Build the design, and stop unless it is of full rank and every site's policy admits it."""
    local, raw = formula.local_effects(samples), formula.shared_matrix(samples)
    within = local.residuals(raw)
    own_sizes = {label: int(members.sum()) for label, members in formula.shared_groups(samples).items()}
    sizes, products, magnitudes, local_rank, *extra = sites.sum(
        GROUP_SIZES.of(list(own_sizes.values())),
        DESIGN_PRODUCTS.of(within.T @ within),
        DESIGN_PRODUCTS.of(np.sum(raw**2, axis=0)),
        DESIGN_PRODUCTS.of(local.rank),
        *alongside,
    )
    groups = [Group(label, own, int(total)) for (label, own), total in zip(own_sizes.items(), sizes, strict=True)]
    count = groups[0].total

    basis, squares, aliased = sites.once(lambda: _orthogonal_basis(products, magnitudes, count, formula))
    if aliased:
        raise StudyError(_not_of_full_rank(formula, aliased, groups))
    residual_df = count - int(local_rank) - len(basis)
    if residual_df < 1 and replicated:
        raise StudyError(
            f"there are no residual degrees of freedom: {formula.text!r} has as many coefficients as there are samples "
            f"({count}). Add replicates, simplify the formula, or give edger-lrt a fixed `dispersion`."
        )

    constant = np.array([float(not column.term) for column in formula.columns])
    design = Design(local, within @ basis, raw @ basis, basis, squares, constant, count, residual_df, groups, extra)
    sites.admit(groups)
    return design


class NullDesign(NamedTuple):
    formula: Formula
    design: Design


def null_designs(
    hypotheses: Mapping[str, Hypothesis], full: Design, samples: pd.DataFrame, sites: Sites
) -> dict[str, NullDesign]:
    """For the tests whose null model is a formula of its own. It shares coefficients, so policies must admit it too."""
    nulls = {}
    for name, hypothesis in hypotheses.items():
        if hypothesis.null:
            design = pooled_design(hypothesis.null, samples, sites, replicated=False)
            if design.residual_df == full.residual_df:
                raise StudyError(f"test {name!r} needs two sites at which the effect can be estimated")
            nulls[name] = NullDesign(hypothesis.null, design)
    return nulls


def _orthogonal_basis(
    products: Floats, magnitudes: Floats, samples: int, formula: Formula
) -> tuple[Floats, Floats, list[int]]:
    """Gram-Schmidt. If a column adds nothing, the last result lists it and the columns that it repeats."""
    basis, squares = np.eye(len(products)), np.zeros(len(products))
    for j, column in enumerate(formula.columns):
        basis[:, j] -= basis[:, :j] @ (basis[:, :j].T @ products[:, j] / squares[:j])
        squares[j] = basis[:, j] @ products @ basis[:, j]
        if products[j, j] <= 1e-20 * magnitudes[j]:
            return basis, squares, [j]
        if squares[j] <= 1e-11 * products[j, j]:
            involved = basis[: j + 1, j] ** 2 * np.diag(products)[: j + 1] > 1e-10 * products[j, j]
            return basis, squares, np.flatnonzero(involved).tolist()
        if None in column.levels:
            basis[:, j] *= _NUMBER_SPREAD * np.sqrt(samples / squares[j])
            squares[j] = _NUMBER_SPREAD**2 * samples
    return basis, squares, []


def _not_of_full_rank(formula: Formula, aliased: list[int], groups: list[Group]) -> str:
    start = f"the design {formula.text!r} is not of full rank"
    if empty := [group.label for group in groups if not group.total]:
        return f"{start}: no site has a sample with {empty[0]}. Remove that level from [variables], or the interaction."
    *others, last = (formula.columns[j] for j in aliased)
    terms = [column.term for column in others] + formula.local_terms
    names = dict.fromkeys(repr(":".join(term)) if term else "a constant" for term in terms if term != last.term)
    return (
        f"{start}: {':'.join(last.term)!r} cannot be told apart from {' and '.join(names) or 'a constant'}. "
        "Remove one of these terms, or add samples in which they vary separately."
    )
