"""How well predictions or clusters agree with labels, from tables of counts."""

import numpy as np

from fedomics.stats.arrays import Bools, Floats, Ints

METRICS = ["mcc", "f1", "balanced_accuracy", "auc"]

_PROBABILITY_BINS = 256


def count_predictions(truth: Ints, probabilities: Floats) -> tuple[Floats, Floats]:
    """[true, predicted] counts; and [class, whether it is the true one, bin of its probability] counts."""
    classes = np.arange(probabilities.shape[1])
    confusion, histograms = np.zeros((len(classes), len(classes))), np.zeros((len(classes), 2, _PROBABILITY_BINS))
    np.add.at(confusion, (truth, probabilities.argmax(axis=1)), 1)
    bins = np.minimum(probabilities * _PROBABILITY_BINS, _PROBABILITY_BINS - 1).astype(int)
    np.add.at(histograms, (classes, (truth[:, None] == classes).astype(int), bins), 1)
    return confusion, histograms


def metrics(confusion: Floats, histograms: Floats) -> Floats:
    """In the order of METRICS. With two classes F1 is the second one's; otherwise F1 and AUC are means over classes.

    MCC and AUC are NaN where only one class is present.
    """
    actual, called, right, count = confusion.sum(axis=1), confusion.sum(axis=0), np.diag(confusion), confusion.sum()
    present = actual > 0
    if not present.any():
        return np.full(len(METRICS), np.nan)
    each_f1 = 2 * right / np.maximum(actual + called, 1)
    f1 = each_f1[actual + called > 0].mean() if len(right) > 2 else each_f1[1] if present[1] else np.nan
    balanced = np.mean(right[present] / actual[present])
    if present.sum() < 2:
        return np.array([np.nan, f1, balanced, np.nan])
    spread = (count**2 - actual @ actual) * (count**2 - called @ called)
    mcc = (right.sum() * count - actual @ called) / np.sqrt(spread) if spread else 0.0
    others, members = histograms[present, 0], histograms[present, 1]
    wins = np.sum(members * (np.cumsum(others, axis=1) - others / 2), axis=1)
    return np.array([mcc, f1, balanced, np.mean(wins / (actual * (count - actual))[present])])


def adjusted_rand_index(table: Floats) -> float:
    """
    >>> adjusted_rand_index(np.array([[0, 5], [7, 0]]))
    1.0
    """
    return rand_index_from_pairs(pairs_within(table), pairs_within(table.sum(axis=0)), table.sum(axis=1))


def pairs_within(sizes: Floats) -> float:
    return float(np.sum(sizes * (sizes - 1)) / 2)


def rand_index_from_pairs(in_cells: float, in_columns: float, row_sizes: Floats) -> float:
    """The adjusted index, from how many pairs of samples share a cell and share a column."""
    in_rows = pairs_within(row_sizes)
    expected = in_rows * in_columns / max(pairs_within(row_sizes.sum(keepdims=True)), 1)
    return float((in_cells - expected) / room) if (room := (in_rows + in_columns) / 2 - expected) else 1.0


def cells_to_hide(table: Floats, least: int, hidden: Bools | None = None) -> Bools:
    """Counts under `least`, and enough others that none is the only hidden cell of its row or column.

    >>> cells_to_hide(np.array([[20, 1, 9]]), 5).tolist()
    [[False, True, True]]
    """
    hidden = (table > 0) & (table < least) if hidden is None else hidden.copy()
    while True:
        before = hidden.sum()
        for counts, marks in (*zip(table, hidden, strict=True), *zip(table.T, hidden.T, strict=True)):
            if marks.sum() == 1 and len(marks) > 1:
                marks[np.where(marks, np.inf, np.where(counts > 0, counts, 1e300)).argmin()] = True
        if hidden.sum() == before:
            return hidden
