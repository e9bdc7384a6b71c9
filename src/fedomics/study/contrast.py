"""Reading a contrast such as "Basal - (LumA + LumB) / 2". Nothing in it is ever run."""

import ast
import re
from itertools import product
from typing import TypeAlias

import numpy as np

from fedomics.stats.arrays import Floats
from fedomics.study.toml import suggest

Cell: TypeAlias = tuple[str, ...]  # a level of each factor in a term

_LONGEST = 2000
_WORD = re.compile(r"(?:`[^`]*`|[^\s`+\-*/():])+(?:\s*:\s*(?:`[^`]*`|[^\s`+\-*/():])+)*")
_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")


def cell_weights(text: str, levels: list[tuple[str, ...]]) -> dict[Cell, float]:
    """Each cell's weight. A cell is its levels joined by `:` or `.`, and a level may be in backticks.

    >>> cell_weights("a - (b + `c-1`) / 2", [("a", "b", "c-1")])
    {('a',): 1.0, ('b',): -0.5, ('c-1',): -0.5}
    """
    cells = list(product(*levels))
    values: dict[str, Floats | float] = {}

    def stand_in(match: re.Match[str]) -> str:
        values[name := f"v{len(values)}"] = _value(match[0], cells)
        return f" {name} "

    try:
        if len(text) > _LONGEST:
            raise SyntaxError
        weights = _evaluate(ast.parse(_WORD.sub(stand_in, text).strip().replace("\n", " "), mode="eval").body, values)
    except (SyntaxError, RecursionError, MemoryError):
        weights = 0.0
    if isinstance(weights, float) or not np.isfinite(weights).all():
        example = f"{':'.join(cells[1])} - {':'.join(cells[0])}"
        raise ValueError(
            f"cannot read the contrast {text[:200]!r}. Add and subtract levels, and multiply or divide them by "
            f"numbers, as in {example!r}. Put a level with spaces or signs in backticks."
        )
    if abs(weights.sum()) > 1e-9 * np.abs(weights).max():
        raise ValueError(
            f"the weights of {text!r} add up to {weights.sum():g}, and a comparison needs 0. "
            "To compare with a mean of levels, divide their sum by their number."
        )
    return {cell: float(weight) for cell, weight in zip(cells, weights, strict=True)}


def _value(word: str, cells: list[Cell]) -> Floats | float:
    """A number, or a weight of 1 for one cell."""
    plain = re.sub(r"`([^`]*)`|\s", lambda match: match[1] or "", word)
    matches = np.array([plain in (":".join(cell), ".".join(cell)) for cell in cells])
    if _NUMBER.fullmatch(word):
        if matches.any():
            raise ValueError(f"{word} could be a number or a level. Write the level as `{word}`, a number as 0{word}")
        return float(word)
    if matches.sum() != 1:
        names = [":".join(cell) for cell in cells]
        quoting = "" if all(map(_WORD.fullmatch, names)) else " Put a level with spaces or signs in backticks."
        raise ValueError(f"the contrast names {plain!r}, which is not a level here. {suggest(plain, names)}{quoting}")
    return matches.astype(float)


def _evaluate(node: ast.expr, values: dict[str, Floats | float]) -> Floats | float:
    """Raises SyntaxError for anything that is not linear in the cells."""
    match node:
        case ast.Name(name):
            return values[name]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _evaluate(operand, values) * (-1.0 if isinstance(sign, ast.USub) else 1.0)
        case ast.BinOp(first, operator, second):
            left, right = _evaluate(first, values), _evaluate(second, values)
            numbers = isinstance(left, float), isinstance(right, float)
            if isinstance(operator, ast.Add | ast.Sub) and numbers[0] == numbers[1]:
                return left + right if isinstance(operator, ast.Add) else left - right
            if isinstance(operator, ast.Mult) and any(numbers):
                return left * right
            if isinstance(operator, ast.Div) and numbers[1] and right:
                return left / right
    raise SyntaxError
