"""The negative binomial GLM on one site's samples, with its local coefficients fitted and eliminated.

Genes are taken in blocks, and every innermost loop runs over a block's `width` genes, so it vectorises whatever the
design. Arrays have genes on their last axis. `negbin.py` is the interface.

`table` is the information matrix bordered by the score, lower triangle only. Its rows are: the current group's
intercept, the other local columns, the shared columns, the score. Sweeping out the local rows leaves the Schur
complement: the score and information of the profile likelihood.
"""

import numba
import numpy as np

from fedomics.stats.arrays import Floats, Ints
from fedomics.stats.compiled import exp, inlined, kernel, log, log_gamma, read_only, routine

BLOCK = 128
DERIVATIVES, LIKELIHOOD, DEVIANCE, MEANS = range(4)

ZERO_FIT = 1e-4  # edgeR sets a sample aside when its count and its fitted value are both below this
TINY = 1e-200
LARGEST = 2.0**28  # in a frame, more than this only says that a trial is far off
MOST_STEPS = 200


@inlined
def is_kept(count: float, mean: float) -> float:
    return 1.0 if max(count, mean) >= ZERO_FIT else 0.0


@inlined
def clipped(value: float) -> float:
    return min(max(value, -LARGEST), LARGEST)


@inlined
def unit_deviances(count: float, mean: float, phi: float) -> tuple[float, float]:
    """A sample's deviance with edgeR's guard against zeros, and the same with its gamma limit too."""
    count, mean, size = count + 1e-8, mean + 1e-8, 1.0 / phi
    log_ratio = log(count / mean)
    exact = count * log_ratio + (count + size) * log((mean + size) / (count + size))
    gamma = (count - mean - mean * log_ratio) / (1.0 + mean * phi)
    return 2.0 * max(exact, 0.0), 2.0 * max(gamma if mean * phi > 1e6 else exact, 0.0)


@routine
def predict(
    means: Floats, offsets: Floats, design: Floats, coefficients: Floats, bounds: Ints, work: Floats, width: int
) -> None:
    """The means before each group's own scale, which lets a group's largest be 1 however steep the coefficients."""
    for i in range(len(offsets)):
        for g in range(width):
            means[i, g] = offsets[i, g]
        for j in range(design.shape[1]):
            x = design[i, j]
            for g in range(width):
                means[i, g] += x * coefficients[j, g]
    for group in range(len(bounds) - 1):
        for g in range(width):
            work[0, g] = -np.inf
        for i in range(bounds[group], bounds[group + 1]):
            for g in range(width):
                work[0, g] = max(work[0, g], means[i, g])
        for i in range(bounds[group], bounds[group + 1]):
            for g in range(width):
                means[i, g] -= work[0, g]
    for i in range(len(offsets)):
        for g in range(width):
            means[i, g] = exp(min(max(means[i, g], -300.0), 100.0))


@routine
def fit_group(means: Floats, counts: Floats, phi: Floats, first: int, end: int, work: Floats, width: int) -> None:
    """Scale the means of one group's samples to their maximum likelihood.

    With r = 1 / phi the score is G(scale) - n r, where G = sum (y + r) / (1 + phi mu). 1 / G is concave, and linear
    when the means are equal, so Newton's method on it takes few steps, cannot diverge, and needs no exponential.
    """
    for g in range(width):
        work[0, g] = 0.0
        work[1, g] = 0.0
    for i in range(first, end):
        for g in range(width):
            work[0, g] += counts[i, g]
            work[1, g] += means[i, g]
    for g in range(width):
        work[2, g] = work[0, g] / work[1, g]
    share = 1.0 / (end - first)
    for _ in range(MOST_STEPS):
        for g in range(width):
            work[0, g] = 0.0
            work[1, g] = TINY
        for i in range(first, end):
            for g in range(width):
                mean = means[i, g] * work[2, g]
                shrink = 1.0 / (1.0 + phi[g] * mean)
                work[0, g] += (counts[i, g] - mean) * shrink
                work[1, g] += mean * (1.0 + phi[g] * counts[i, g]) * shrink * shrink
        moving = 0
        for g in range(width):
            change = work[0, g] / work[1, g] * (1.0 + phi[g] * work[0, g] * share)
            work[2, g] *= min(max(1.0 + change, 0.05), 1e6)
            moving += abs(change) > 1e-5
        if moving == 0:
            break
    for i in range(first, end):
        for g in range(width):
            means[i, g] *= work[2, g]


@routine
def add_sample(table: Floats, row: Floats, work: Floats, grouped: bool, width: int) -> None:
    """Add a sample, whose weight is work[0] and whose score is work[1]."""
    last = len(row) + 1
    for a in range(0 if grouped else 1, last):
        x = row[a - 1] if a else 1.0
        if x == 0.0:
            continue
        for g in range(width):
            table[last, a, g] += x * work[1, g]
        for b in range(0 if grouped else 1, a + 1):
            product = x * row[b - 1] if b else x
            for g in range(width):
                table[a, b, g] += product * work[0, g]


@routine
def sweep(table: Floats, pivot: int, least: Floats, tally: Floats, work: Floats, width: int) -> None:
    """Eliminate one local coefficient, and replace the pivot by its inverse.

    Where its information exceeds `least`, it costs a degree of freedom (tally[1]) and adds to the log determinant
    (tally[2]).
    """
    for g in range(width):
        information = table[pivot, pivot, g]
        live = information > least[g]
        tally[1, g] -= 1.0 if live else 0.0
        tally[2, g] += log(information if live else 1.0)
        table[pivot, pivot, g] = 1.0 / max(information, least[g])
    for a in range(pivot + 1, len(table)):
        for g in range(width):
            work[0, g] = table[a, pivot, g] * table[pivot, pivot, g]
        for b in range(pivot + 1, a + 1):
            for g in range(width):
                table[a, b, g] -= work[0, g] * table[b, pivot, g]


@routine
def tabulate(
    table: Floats,
    tally: Floats,
    task: int,
    counts: Floats,
    means: Floats,
    phi: Floats,
    design: Floats,
    bounds: Ints,
    local: int,
    work: Floats,
    width: int,
) -> None:
    """Fill the table from all samples and sweep out the local coefficients."""
    size = len(table)
    grouped = len(bounds) > 0
    least = work[2]
    for a in range(size):
        for b in range(a + 1):
            for g in range(width):
                table[a, b, g] = 0.0
    for g in range(width):
        tally[1, g] = 0.0
        tally[2, g] = 0.0
        work[2, g] = TINY
        work[3, g] = TINY
    group = 1
    for i in range(len(design)):
        for g in range(width):
            count, mean = counts[i, g], means[i, g]
            shrink = 1.0 / (1.0 + phi[g] * mean)
            kept = 1.0 if task == DERIVATIVES else is_kept(count, mean)
            observed_over_expected = (1.0 + phi[g] * count) * shrink if task == DERIVATIVES else 1.0
            work[0, g] = kept * mean * shrink * observed_over_expected
            work[1, g] = (count - mean) * shrink
        for g in range(width):
            tally[1, g] += is_kept(counts[i, g], means[i, g])
            work[3, g] += 1e-12 * work[0, g]  # what rounding can leave of a column that has no information
        add_sample(table, design[i], work, grouped, width)
        if grouped and i + 1 == bounds[group]:
            sweep(table, numba.int64(0), least, tally, work, width)
            group += 1
            for a in range(size):
                for g in range(width):
                    table[a, 0, g] = 0.0
    for pivot in range(1, local + 1):
        sweep(table, pivot, work[3], tally, work, width)


@routine
def step_local_columns(coefficients: Floats, table: Floats, steps: Floats, work: Floats, width: int) -> bool:
    """Take a Newton step in the local columns, unless all genes have converged. Overwrites their scores.

    `steps` holds the last step, then the longest allowed, which grows while steps agree and shrinks when they turn.
    """
    last, local = len(table) - 1, len(steps) - 1
    for g in range(width):
        work[0, g], work[1, g], work[2, g] = TINY, 0.0, 0.0
    for j in range(1, local + 1):
        for g in range(width):
            work[2, g] += table[last, j, g] ** 2 * table[j, j, g]
    moving = 0
    for g in range(width):
        moving += work[2, g] > 1e-11
    if moving == 0:
        return False
    for j in range(local, 0, -1):
        for k in range(j + 1, local + 1):
            for g in range(width):
                table[last, j, g] -= table[k, j, g] * table[last, k, g]
        for g in range(width):
            table[last, j, g] *= table[j, j, g]
            work[0, g] = max(work[0, g], abs(table[last, j, g]))
            work[1, g] += table[last, j, g] * steps[j - 1, g]
    for g in range(width):
        steps[local, g] = min(work[0, g], steps[local, g] * (0.4 if work[1, g] < 0.0 else 1.5) + 0.3)
        work[0, g] = steps[local, g] / work[0, g] if work[2, g] > 1e-11 else 0.0
    for j in range(local):
        for g in range(width):
            steps[j, g] = work[0, g] * table[last, j + 1, g]
            coefficients[j, g] += steps[j, g]
    return True


@routine
def add_likelihood(tally: Floats, counts: Floats, means: Floats, phi: Floats, work: Floats, width: int) -> None:
    """The log-likelihood of the kept samples, less terms in the counts alone, and the local Cox-Reid adjustment."""
    for g in range(width):
        size = 1.0 / phi[g]
        work[0, g] = size
        work[1, g] = size * log(size) - log_gamma(size)
        tally[0, g] = -0.5 * tally[2, g]
    for i in range(len(counts)):
        for g in range(width):
            count, mean, size = counts[i, g], means[i, g], work[0, g]
            term = log_gamma(count + size) + count * log(mean + TINY) - (count + size) * log(mean + size)
            tally[0, g] += is_kept(count, mean) * (term + work[1, g])


@routine
def add_deviance(tally: Floats, counts: Floats, means: Floats, phi: Floats, width: int) -> None:
    """The deviance with edgeR's guard against zeros (tally[0]), and also with its gamma limit (tally[2])."""
    for g in range(width):
        tally[0, g] = tally[2, g] = 0.0
    for i in range(len(counts)):
        for g in range(width):
            exact, as_edger = unit_deviances(counts[i, g], means[i, g], phi[g])
            tally[0, g] += exact
            tally[2, g] += as_edger


@routine
def write_in_frame(
    score: Floats,
    information: Floats,
    table: Floats,
    frame: Floats,
    scale: Floats,
    start: int,
    work: Floats,
    width: int,
) -> None:
    """Write frame @ score, and the lower triangle of frame @ information @ frame.T row by row."""
    shared = len(frame)
    last = len(table) - 1
    skip = last - shared
    at = np.uint64(start)  # unsigned indices need no wrap-around, which would stop vectorisation
    entry = 0
    for a in range(shared):
        for k in range(shared + 1):
            for g in range(width):
                work[k, g] = 0.0
            for j in range(shared):
                high, low = skip + max(j, k), skip + min(j, k)
                for g in range(width):
                    work[k, g] += frame[a, j, at + np.uint64(g)] * table[high, low, g]
        for g in range(width):
            score[a, at + np.uint64(g)] = clipped(work[shared, g] * scale[at + np.uint64(g)])
        for b in range(a + 1):
            for g in range(width):
                work[shared, g] = 0.0
            for k in range(shared):
                for g in range(width):
                    work[shared, g] += frame[b, k, at + np.uint64(g)] * work[k, g]
            for g in range(width):
                information[entry, at + np.uint64(g)] = clipped(work[shared, g] * scale[at + np.uint64(g)] ** 2)
            entry += 1


def _evaluate(
    task: int,
    all_counts: Floats,
    order: Ints,
    added: Floats,
    sample_offsets: Floats,
    gene_offsets: Floats,
    design: Floats,
    bounds: Ints,
    genes: Ints,
    shared_coefficients: Floats,
    dispersions: Floats,
    frame: Floats,
    scale: Floats,
    totals: Floats,
    score: Floats,
    information: Floats,
    first: int,
    end: int,
) -> None:
    samples, columns = design.shape
    local = columns - len(shared_coefficients)
    counts, means, offsets = np.empty((samples, BLOCK)), np.empty((samples, BLOCK)), np.empty((samples, BLOCK))
    for i in range(samples):
        offsets[i] = sample_offsets[i]
    coefficients, table = np.empty((columns, BLOCK)), np.empty((columns + 2, columns + 2, BLOCK))
    tally, work, phi = np.empty((3, BLOCK)), np.empty((columns + 4, BLOCK)), np.empty(BLOCK)
    for start in range(first, end, BLOCK):
        width = min(BLOCK, end - start)
        at = np.uint64(start)
        for i in range(samples):
            row, extra = np.uint64(order[i]), added[i]
            for g in range(width):
                counts[i, g] = all_counts[row, np.uint64(genes[at + np.uint64(g)])] + extra
            if len(gene_offsets):
                for g in range(width):
                    offset = gene_offsets[row, np.uint64(genes[at + np.uint64(g)])]
                    offsets[i, g] = sample_offsets[i] + offset
                    counts[i, g] += extra * (exp(offset) - 1.0)
        for g in range(width):
            phi[g] = dispersions[at + np.uint64(g)]
        for j in range(columns):
            for g in range(width):
                coefficients[j, g] = 0.0 if j < local else shared_coefficients[j - local, at + np.uint64(g)]
        steps = np.zeros((local + 1, BLOCK))
        steps[local] = 1.0

        for step in range(MOST_STEPS):
            predict(means, offsets, design, coefficients, bounds, work, width)
            for group in range(len(bounds) - 1):
                fit_group(means, counts, phi, bounds[group], bounds[group + 1], work, width)
            if local == 0 or step == MOST_STEPS - 1:
                break
            tabulate(table, tally, numba.int64(DERIVATIVES), counts, means, phi, design, bounds, local, work, width)
            if not step_local_columns(coefficients, table, steps, work, width):
                break

        if task == MEANS:
            for i in range(samples):
                for g in range(width):
                    totals[i, at + np.uint64(g)] = means[i, g]
            continue
        tabulate(table, tally, task, counts, means, phi, design, bounds, local, work, width)
        write_in_frame(score, information, table, frame, scale, start, work, width)
        if task == LIKELIHOOD:
            add_likelihood(tally, counts, means, phi, work, width)
        elif task == DEVIANCE:
            add_deviance(tally, counts, means, phi, width)
        for k in range(len(totals)):
            for g in range(width):
                totals[k, at + np.uint64(g)] = tally[k, g]


_index, _indices, _output = numba.int64, read_only(1, numba.int64), numba.float64[:, ::1]
evaluate = kernel(
    _evaluate,
    numba.void(
        *(_index, read_only(2), _indices, read_only(1), read_only(1), read_only(2), read_only(2), _indices),
        *(_indices, read_only(2), read_only(1), read_only(3), read_only(1), _output, _output, _output, _index, _index),
    ),
)
