"""One site's share of a negative binomial GLM's sums, for many genes at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedomics.stats import negbin_kernels as kernels
from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.local_effects import LocalEffects
from fedomics.stats.threads import WORKERS, in_parallel

_CELLS_WORTH_A_THREAD = 100_000


class Point(NamedTuple):
    """Where to evaluate the model. Every array has the genes on its last axis."""

    genes: Ints
    coefficients: Floats  # [shared, genes]
    dispersions: Floats
    frame: Floats  # [shared, shared, genes]: scores and information are returned in these coordinates ...
    scale: Floats  # ... times this, which saves copying a frame for each dispersion

    def without_information(self) -> "Point":
        return self._replace(frame=self.frame[:0, :0])


class Residuals(NamedTuple):
    deviance: Floats
    df: Floats  # samples less the local rank, not counting samples that are fitted at zero
    edger_deviance: Floats  # switches to a gamma form above mu phi = 1e6, which is far off for a small count


@dataclass(frozen=True)
class NegativeBinomial:
    """log E(counts + added) = offsets + local effects + shared @ coefficients.

    The local effects are refitted in every call. Information matrices come as packed lower triangles.
    """

    counts: Floats  # [samples, all genes]
    offsets: Floats
    local: LocalEffects
    shared: Floats  # [samples, shared]
    added: Floats | None = None
    gene_offsets: Floats | None = None  # like `counts`; they add to `offsets`, and `added` grows with them

    def derivatives(self, point: Point) -> tuple[Floats, Floats]:
        """The score and the observed information of the profile likelihood."""
        _, score, information = self._evaluate(kernels.DERIVATIVES, point, totals=0)
        return score, information

    def likelihood(self, point: Point) -> tuple[Floats, Floats]:
        """The log-likelihood with the local part of the Cox-Reid adjustment, and the Fisher information.

        Both leave out samples whose count and fitted value are zero.
        """
        totals, _, information = self._evaluate(kernels.LIKELIHOOD, point, totals=1)
        return totals[0], information

    def residuals(self, point: Point) -> Residuals:
        totals, _, _ = self._evaluate(kernels.DEVIANCE, point.without_information(), totals=3)
        return Residuals(*totals)

    def means(self, point: Point) -> Floats:
        """[samples in the order of `local`, the point's genes]"""
        return self._evaluate(kernels.MEANS, point.without_information(), totals=len(self.offsets))[0]

    @property
    def design(self) -> Floats:
        """The local and shared columns, with the samples in the order of `local`."""
        return np.ascontiguousarray(np.hstack([self.local.columns, self.shared])[self.local.order])

    def _evaluate(self, task: int, point: Point, totals: int) -> list[Floats]:
        genes, shared, samples = len(point.genes), len(point.frame), len(self.offsets)
        shapes = [(rows, genes) for rows in (totals, shared, shared * (shared + 1) // 2)]
        if not samples:
            return [np.broadcast_to(0.0, shape) for shape in shapes]
        outputs = [np.empty(shape) for shape in shapes]
        order = self.local.order
        added = np.zeros(samples) if self.added is None else self.added[order]
        by_gene = np.empty((0, 0)) if self.gene_offsets is None else self.gene_offsets
        inputs = (task, self.counts, order, added, self.offsets[order], by_gene, self.design, self.local.bounds)
        over_genes(kernels.evaluate, (*inputs, *map(np.ascontiguousarray, point), *outputs), samples, genes)
        return outputs


def over_genes(kernel: Callable[..., None], arguments: tuple[object, ...], samples: int, genes: int) -> None:
    """Run a kernel in pieces. They are whole blocks, so the number of threads never changes a digit."""
    pieces = min(WORKERS, 1 + genes * samples // _CELLS_WORTH_A_THREAD)
    size = kernels.BLOCK * (1 + genes // (kernels.BLOCK * pieces))
    in_parallel(lambda first: kernel(*arguments, first, min(first + size, genes)), range(0, genes, size))
