"""Trends against abundance, as edgeR and limma draw them."""

import numpy as np

from fedomics.stats.arrays import Floats, Ints

_CELLS = 4096


def local_mean(x: Floats, rows: Floats, span: float) -> Floats:
    """Smooth each row against x by a tricube-weighted mean of the nearest `span` of the points.

    R: locfit of degree 0. Like locfit, this evaluates at few vertices, halving each cell until it is narrower than 0.8
    of the bandwidth at both ends, and interpolates linearly between them.
    """
    if span * len(x) < 2:
        return rows
    neighbours = min(int(len(x) * span + 1e-12), len(x))
    lowest, highest = x.min(), x.max()
    bandwidths: dict[float, float] = {}

    def bandwidth(at: float) -> float:
        if at not in bandwidths:
            bandwidths[at] = np.partition(np.abs(x - at), neighbours - 1)[neighbours - 1]
        return bandwidths[at]

    cells = [(lowest, highest)]
    while cells:
        left, right = cells.pop()
        narrowest = min((h for h in (bandwidth(left), bandwidth(right)) if h > 0), default=(highest - lowest) / 2)
        if right - left > 0.8 * narrowest and left < (middle := (left + right) / 2) < right:
            cells += [(left, middle), (middle, right)]

    vertices = sorted(bandwidths)
    weights = np.array([_tricube(np.abs(x - at), bandwidths[at]) for at in vertices])
    at_vertices = rows @ (weights / weights.sum(axis=1, keepdims=True)).T
    return at_vertices @ np.array([np.interp(x, vertices, corner) for corner in np.eye(len(vertices))])


def weighted_lowess(x: Floats, y: Floats, weights: Floats, span: float, anchors: int = 200) -> Floats:
    """A local straight line, over windows that hold `span` of the total weight.

    R: limma's weightedLowess with one iteration. It fits at about `anchors` points and interpolates between them.
    """
    if len(x) < 4 + 1 / span:
        return _line(x, y, weights, x)
    order = np.argsort(x, kind="stable")
    sorted_x, y, weights = x[order], y[order], weights[order]
    centres = _spread_out(sorted_x, anchors)
    radii = _window_radii(sorted_x, weights, centres, span * weights.sum())
    fitted = []
    for centre, radius in zip(centres, radii, strict=True):
        window = slice(sorted_x.searchsorted(centre - radius), sorted_x.searchsorted(centre + radius, "right"))
        offsets = sorted_x[window] - centre
        closeness = _tricube(np.abs(offsets), radius) if radius >= 1e-7 else 1.0
        fitted.append(_line(offsets, y[window], closeness * weights[window], np.zeros(1))[0])
    return np.interp(x, centres, fitted)


def lowess(x: Floats, y: Floats, span: float) -> tuple[Floats, Floats]:
    """The corners of Cleveland's robust local line. R: lowess, with three reweightings and anchors 1% apart."""
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    neighbours = min(max(int(span * len(x) + 1e-7), 2), len(x))
    anchors = [x[0]]
    while anchors[-1] < x[-1]:
        within, beyond = x.searchsorted([anchors[-1] + 0.01 * (x[-1] - x[0]), anchors[-1]], "right")
        anchors.append(x[max(within - 1, beyond)])

    centres, unit = np.array(anchors), x - x.mean()
    starts = (x[: len(x) - neighbours] + x[neighbours:]).searchsorted(2 * centres)
    closeness = np.zeros((len(centres), len(x)))
    for row, centre, start in zip(closeness, centres, starts, strict=True):
        radius = max(centre - x[start], x[start + neighbours - 1] - centre)
        window = slice(x.searchsorted(centre - radius), x.searchsorted(centre + radius, "right"))
        row[window] = _tricube(np.abs(x[window] - centre), radius)

    trust = np.ones(len(x))
    for _ in range(4):
        total, *sums = (trust * [np.ones(len(x)), unit, y, unit * unit, unit * y]) @ closeness.T
        mean_x, mean_y, square, product = sums / np.maximum(total, 1e-300)
        spread = square - mean_x**2
        slope = (product - mean_x * mean_y) / np.where(spread > (0.001 * (x[-1] - x[0])) ** 2 + 1e-20, spread, np.inf)
        fitted = np.where(total > 0, mean_y + slope * (centres - x.mean() - mean_x), y[x.searchsorted(centres)])
        misses = np.abs(y - np.interp(x, centres, fitted))
        if (limit := 6 * np.median(misses)) <= 1e-7 * misses.mean():
            break
        trust = np.maximum(1 - (misses / limit) ** 2, 0) ** 2
    return centres, fitted


class BrokenLine:
    """`np.interp` for very many points. A fine grid finds each one's segment, in place of a binary search."""

    def __init__(self, corners: Floats, heights: Floats) -> None:
        self._corners, self._ends, self._heights = corners, np.append(corners[1:], np.inf), heights
        self._slopes = np.append(np.diff(heights) / np.diff(corners), 0.0)
        self._per_cell = _CELLS / (np.ptp(corners) or 1.0)
        crowds = np.bincount(self._cell(corners[1:]), minlength=_CELLS + 1)
        self._first_segment, self._most_corners = np.cumsum(crowds) - crowds, crowds.max()

    def at(self, x: Floats) -> Floats:
        x = x.clip(self._corners[0], self._corners[-1])
        segment = self._first_segment.take(self._cell(x))
        for _ in range(self._most_corners):
            segment += x >= self._ends.take(segment)
        return self._slopes.take(segment) * (x - self._corners.take(segment)) + self._heights.take(segment)

    def _cell(self, x: Floats) -> Ints:
        return ((x - self._corners[0]) * self._per_cell).astype(np.int64)


def natural_spline_basis(x: Floats, columns: int) -> Floats:
    """A basis of the natural cubic splines with knots at quantiles of x. R: the span of ns(x, df, intercept = TRUE)."""
    unit = (x - x.min()) / np.ptp(x)
    knots = np.unique(np.quantile(unit, np.linspace(0, 1, columns)))[:-1]
    ramps = np.maximum(unit[:, None] - knots, 0)
    cubes = ramps * ramps * ramps / (1 - knots)
    return np.column_stack([np.ones(len(x)), unit, cubes[:, :-1] - cubes[:, -1:]])


def _tricube(distances: Floats, radius: float) -> Floats:
    if radius <= distances.min():  # ties leave no point strictly inside
        return (distances == distances.min()).astype(float)
    scaled = np.minimum(distances / radius, 1.0)
    inner = 1 - scaled * scaled * scaled
    return inner * inner * inner


def _line(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    total = weights.sum()
    centre, level = np.einsum("i,i", weights, x) / total, np.einsum("i,i", weights, y) / total
    leverage = weights * (x - centre)
    spread = np.einsum("i,i", leverage, x)
    return level + (np.einsum("i,i", leverage, y) / spread if spread >= 1e-7 else 0.0) * (at - centre)


def _spread_out(sorted_x: Floats, count: int) -> Floats:
    """About `count` of the values, evenly spaced except across wide gaps, with both ends."""
    spacing = 0.0
    if count < len(sorted_x):
        without_widest = np.cumsum(np.sort(np.diff(sorted_x)))[::-1][:count]
        spacing = (without_widest / np.arange(count, 0, -1)).min()
    chosen = [sorted_x[0]]
    while chosen[-1] < sorted_x[-1]:
        chosen.append(sorted_x[min(sorted_x.searchsorted(chosen[-1] + spacing, "right"), len(sorted_x) - 1)])
    return np.array(chosen)


def _window_radii(sorted_x: Floats, weights: Floats, centres: Floats, wanted: float) -> Floats:
    """The least distance from each centre within which the weights reach `wanted`, by bisection."""
    cumulative = np.concatenate([[0.0], np.cumsum(weights)])
    short, enough = np.zeros(len(centres)), np.maximum(centres - sorted_x[0], sorted_x[-1] - centres)
    for _ in range(52):
        radii = (short + enough) / 2
        ends, starts = sorted_x.searchsorted(centres + radii, "right"), sorted_x.searchsorted(centres - radii)
        reached = cumulative[ends] - cumulative[starts] >= wanted
        short, enough = np.where(reached, short, radii), np.where(reached, radii, enough)
    return enough
