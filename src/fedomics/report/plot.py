"""A figure as SVG. All styling is in attributes, so a saved figure looks the same in any program."""

import json
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from fedomics.stats.arrays import Floats
from fedomics.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, RULE = "#1c2530", "#939ca7", "#e8ebef"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, "#8c8c8c")

WIDTH, _RIGHT, _LINE = 500, 484, 18
_SHAPES = (  # about the current point
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m0-5l4.8 8.4h-9.6z",
    "m-3.6-3.6h7.2v7.2h-7.2z",
    "m0-5l5 5-5 5-5-5z",
    "m0 5l4.8-8.4h-9.6z",
)
_MOST_KEYS, _SPARSE = 13, 1500

Numbers = TypeVar("Numbers", float, Floats)


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def over(cls, title: str, *values: ArrayLike, margin: float = 0.04, style: str = ",g") -> Self:
        """Wide enough for the values, with round ticks. An axis that starts at zero has no margin there.

        >>> list(Axis.over("x", [0, 11]).ticks.values())
        ['0', '2', '4', '6', '8', '10']
        """
        numbers = np.concatenate([np.ravel(part) for part in values]).astype(float)
        numbers = numbers[np.isfinite(numbers)]
        low, high = (float(numbers.min()), float(numbers.max())) if len(numbers) else (0.0, 1.0)
        span = high - low if high - low > 1e-9 * max(abs(high), 1) else 1 / max(margin, 0.1)
        low, high = low - span * margin * (low != 0), max(high + span * margin, low + 1e-9)
        power = 10 ** np.floor(np.log10((high - low) / 7))
        step = next(size * power for size in (1, 2, 5, 10) if (high - low) / (size * power) <= 7)
        ticks = np.arange(np.ceil(low / step), np.floor(high / step + 1e-9) + 1) * step + 0.0
        return cls(
            title, low, high, {tick: f"{tick:{style}}".replace("-", "\N{MINUS SIGN}") for tick in ticks.tolist()}
        )

    @classmethod
    def of_names(cls, names: Sequence[object], title: str = "", downwards: bool = False) -> Self:
        """The names stand at 0, 1, 2 and so on."""
        ends = (len(names) - 0.5, -0.5) if downwards else (-0.5, len(names) - 0.5)
        most = 24 if downwards else max(56 // max(len(names), 1), 6)
        every = 1 if downwards else len(names) // 13 + 1
        return cls(title, *ends, {at: shortened(str(name), most) for at, name in enumerate(names) if at % every == 0})


class Key(NamedTuple):
    label: str
    colour: str
    shape: int = 0

    @classmethod
    def nth(cls, label: str, number: int) -> Self:
        """Groups differ in shape as well as in colour."""
        return cls(label, COLOURS[number % len(COLOURS)], number % len(_SHAPES))


class Plot:
    def __init__(
        self, title: str, x: Axis, y: Axis, keys: Sequence[Key] = (), height: float = 280, grid: str = "xy"
    ) -> None:
        self.title, self._x, self._y, self._marks = title, x, y, list[str]()
        self._left = 14 + 20 * bool(y.title) + max(map(_width, [*y.ticks.values(), "00"]))
        self._text(8, 18, shortened(title, 62), font_size=14, font_weight=600)
        self._top = self._legend(keys) + 14
        self._bottom = self._top + height
        self._taken: list[tuple[float, float, float]] = []  # by labels: left, right and baseline
        self._axes(grid)

    def cloud(self, xs: ArrayLike, ys: ArrayLike, colour: str) -> None:
        """Thousands of dots as one path, without those that would hide each other."""
        x, y = self._places(xs, ys)
        shown = np.isfinite(x) & np.isfinite(y)
        rows, columns = np.divmod(np.unique(np.rint(y[shown]).astype(int) * 1000 + np.rint(x[shown]).astype(int)), 1000)
        moves = zip(np.diff(columns, prepend=0).tolist(), np.diff(rows, prepend=0).tolist(), strict=True)
        path = "".join([f"m{across} {down}h0" for across, down in moves])
        size = 3.6 if len(x) < _SPARSE else 2.4
        self._add("path", f'd="{path}"', stroke=colour, stroke_width=size, stroke_linecap="round", stroke_opacity=0.75)

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str, width: float = 2, dashed: bool = False) -> None:
        style = {"stroke_dasharray": "4 4"} if dashed else {}
        self._add("polyline", self._points(xs, ys), fill="none", stroke=colour, stroke_width=width, **style)

    def level(self, y: float) -> None:
        self.line([self._x.low, self._x.high], [y, y], INK, 1, dashed=True)

    def area(self, xs: ArrayLike, ys: ArrayLike, colour: str, tip: str, opacity: float) -> None:
        points = self._points(xs, ys)
        self._add("polygon", points, tip, fill=colour, fill_opacity=opacity, stroke=colour, stroke_opacity=0.7)

    def box(self, xs: ArrayLike, ys: ArrayLike, colour: str, tip: str = "", opacity: float = 1) -> None:
        x, y = self._places(xs, ys)
        (left, right), (top, bottom) = sorted(x.tolist()), sorted(y.tolist())
        place = f'x="{left:.5g}" y="{top:.5g}" width="{right - left:.5g}" height="{bottom - top:.5g}"'
        self._add("rect", place, tip, fill=colour, opacity=opacity)

    def markers(self, xs: ArrayLike, ys: ArrayLike, keys: Sequence[Key], tips: Sequence[str]) -> None:
        x, y = self._places(xs, ys)
        self._marks += [_marker(*point) for point in zip(x.tolist(), y.tolist(), keys, tips, strict=True)]

    def write(self, x: float, y: float, text: str, anchor: str = "middle", colour: str = INK, size: int = 12) -> None:
        across, down = self._place(x, y)
        self._text(
            across + 4 * (anchor == "start"), down + size / 3, text, text_anchor=anchor, fill=colour, font_size=size
        )

    def label(self, x: float, y: float, text: str) -> None:
        """Beside a point, unless other labels are in the way."""
        (across, down), text = self._place(x, y), shortened(text, 22)
        width = 0.88 * _width(text)
        for left, base in ((left, down + shift) for shift in (4, -7, 14) for left in (across + 7, across - 7 - width)):
            inside = self._left < left < WIDTH - width and base < self._bottom
            if inside and not any(a < left + width and left < b and abs(base - c) < 12 for a, b, c in self._taken):
                self._taken.append((left, left + width, base))
                self._text(left, base, text, font_size=10.5, stroke="white", stroke_width=2.5, paint_order="stroke")
                return

    def svg(self, **hover: Any) -> Markup:
        """`hover` tells the page's script which of its data the dots are."""
        x, y, height = self._x, self._y, self._bottom + 26 + 20 * bool(self._x.title)
        frame = {"x": [x.low, x.high, self._left, _RIGHT], "y": [y.low, y.high, self._bottom, self._top]}
        attributes = _attributes(
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {WIDTH} {height:.0f}",
            role="img",
            aria_label=printable(self.title),
            font_family="Helvetica, Arial, sans-serif",
            font_size=12,
            fill=INK,
            **({"data_hover": json.dumps(hover | {"frame": frame})} if hover else {}),
        )
        paper = f'<rect width="{WIDTH}" height="{height:.5g}" fill="white"></rect>'
        return Markup(f"<svg{attributes}>{paper}{''.join(self._marks)}</svg>")

    def _legend(self, keys: Sequence[Key]) -> float:
        """Returns where it ends."""
        across, down = 14.0, 38
        for key in keys if len(keys) <= _MOST_KEYS else ():
            label = shortened(key.label, 36)
            if across + _width(label) > _RIGHT:
                across, down = 14, down + _LINE
            self._marks.append(_marker(across, down - 4, key, ""))
            self._text(across + 9, down, label)
            across += 26 + _width(label)
        return down

    def _axes(self, grid: str) -> None:
        x, y = self._x, self._y
        for tick, name in x.ticks.items():
            if "x" in grid:
                self._rule((tick, y.low), (tick, y.high))
            self._text(self._place(tick, 0.0)[0], self._bottom + 16, name, text_anchor="middle")
        for tick, name in y.ticks.items():
            if "y" in grid:
                self._rule((x.low, tick), (x.high, tick))
            self._text(self._left - 6, self._place(0.0, tick)[1] + 4, name, text_anchor="end")
        if grid:
            self.line([x.low, x.low, x.high], [y.high, y.low, y.low], "#7d8793", 1)
        self._text((self._left + _RIGHT) / 2, self._bottom + 37, shortened(x.title, 66), text_anchor="middle")
        self._text(-(self._top + self._bottom) / 2, 17, y.title, text_anchor="middle", transform="rotate(-90)")

    def _place(self, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        across, up = (x - self._x.low) / (self._x.high - self._x.low), (y - self._y.low) / (self._y.high - self._y.low)
        return self._left + across * (_RIGHT - self._left), self._bottom - up * (self._bottom - self._top)

    def _places(self, xs: ArrayLike, ys: ArrayLike) -> tuple[Floats, Floats]:
        return self._place(np.asarray(xs, float), np.asarray(ys, float))

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> str:
        x, y = self._places(xs, ys)
        places = np.array([x, y]).T[np.isfinite(x + y)]
        return 'points="' + " ".join(["%.1f,%.1f"] * len(places)) % tuple(places.ravel().tolist()) + '"'

    def _rule(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        points = 'points="{:.1f},{:.1f} {:.1f},{:.1f}"'.format(*self._place(*start), *self._place(*end))
        self._add("polyline", points, fill="none", stroke=RULE, stroke_width=1)

    def _text(self, x: float, y: float, text: str, **style: object) -> None:
        if text:
            self._marks.append(f'<text x="{x:.5g}" y="{y:.5g}"{_style(**style)}>{escape(printable(text))}</text>')

    def _add(self, name: str, place: str, tip: str = "", **style: object) -> None:
        """`place` holds only numbers, and is not escaped."""
        self._marks.append(f"<{name} {place}{_style(**style)}>{_tip(tip)}</{name}>")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


@lru_cache(4096)
def _width(text: str) -> float:
    """Roughly, at the usual size."""
    return sum(3.4 if c in " ,.()ijltfr" else 8.4 if c.isupper() or c in "mw%" else 6.7 for c in text)


def _marker(x: float, y: float, key: Key, tip: str) -> str:
    style = f'fill="{key.colour}" stroke="white" stroke-width="0.6"'
    return f'<path d="M{x:.1f} {y:.1f}{_SHAPES[key.shape]}" {style}>{_tip(tip)}</path>'


def _tip(text: str) -> str:
    return f"<title>{escape(printable(text))}</title>" if text else ""


def _attributes(**attributes: object) -> str:
    texts = {name: f"{value:.5g}" if isinstance(value, float) else str(value) for name, value in attributes.items()}
    return "".join(f' {name.replace("_", "-")}="{escape(text)}"' for name, text in texts.items())


_style = lru_cache(256)(_attributes)  # thousands of marks share a few
