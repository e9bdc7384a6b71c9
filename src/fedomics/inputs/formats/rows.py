"""The rows of a delimited table. Arrow parses them a block at a time, straight into the one matrix that is kept."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fedomics.errors import InputError, some
from fedomics.inputs import limits
from fedomics.inputs.cells import MISSING
from fedomics.inputs.formats.arrow import is_number, side_by_side
from fedomics.inputs.formats.layout import Layout
from fedomics.inputs.formats.unpacking import count_lines, let_go
from fedomics.stats.arrays import Floats
from fedomics.stats.threads import in_parallel

_NULLS = [spelling for word in MISSING for spelling in {word, word.upper()}]
_LINE_END = re.compile(rb"\r\n|\r|\n|\Z")
_SMALLEST_BLOCK = 2**21
_BLOCK_BYTES_PER_COLUMN = 2**11  # Arrow spends as long on starting a column as on 200 of its cells
_GLIMPSE = 2**12
_MOST_LINES_IN_A_CELL = 100
_MOST_RAGGED = 1000


class _Block(NamedTuple):
    text: memoryview
    lines: int  # no fewer than its rows

    @classmethod
    def of(cls, text: memoryview) -> "_Block":
        block = cls(text, count_lines(text))
        let_go(text)
        return block


def read_words(body: memoryview, layout: Layout) -> pd.DataFrame:
    """Every column as text, under its number."""
    columns = range(len(layout.header))
    whole = _Block.of(body)
    limits.check_shape(whole.lines, len(columns))
    table = _parse(whole, layout, dict.fromkeys(columns, pa.string()))
    return side_by_side(np.empty((0, len(table))), [], dict(enumerate(table.columns)))


def read_values(body: memoryview, layout: Layout, order: Sequence[int]) -> pd.DataFrame:
    """The columns in `order`, numbered as they come in it. One with any cell that is not a number is text."""
    size = min(max(_BLOCK_BYTES_PER_COLUMN * len(layout.header), _SMALLEST_BLOCK), limits.LONGEST_LINE)
    blocks = in_parallel(_Block.of, _cut(body, size))
    limits.check_shape(sum(block.lines for block in blocks), len(layout.header))
    words = _text_columns(_Block.of(next(_cut(body, _GLIMPSE))), layout)
    try:
        return _read(blocks, layout, order, words)
    except pa.ArrowInvalid:  # some column turns to text further down
        words = words.union(*in_parallel(lambda block: _text_columns(block, layout), blocks))
    return _read(blocks, layout, order, words)


def _cut(body: memoryview, size: int) -> Iterator[memoryview]:
    """Each piece ends with a line, and not inside a quoted cell."""
    start = 0
    while start < len(body):
        end, quotes = start, 0
        for line_end in islice(_LINE_END.finditer(body, start + size), _MOST_LINES_IN_A_CELL):
            if line_end.start() - max(end, start + size) > limits.LONGEST_LINE:
                raise limits.over_limit("bytes in a line", limits.LONGEST_LINE)
            quotes += int(np.count_nonzero(np.asarray(body[end : line_end.end()]) == ord('"')))
            end = line_end.end()
            if quotes % 2 == 0:
                break
        yield body[start:end]
        let_go(body)
        start = end


def _text_columns(block: _Block, layout: Layout) -> set[int]:
    kinds = _parse(block, layout, {layout.id_column: pa.string()}).schema.types
    return {column for column, kind in enumerate(kinds) if not is_number(kind)}


def _read(blocks: list[_Block], layout: Layout, order: Sequence[int], words: Collection[int]) -> pd.DataFrame:
    kinds = {column: pa.string() if column in words else pa.float64() for column in range(len(layout.header))}
    numeric = {place: column for place, column in enumerate(order) if column not in words}
    worded = {place: column for place, column in enumerate(order) if column in words}
    *starts, lines = accumulate((block.lines for block in blocks), initial=0)
    numbers = np.empty((len(numeric), lines))

    def read_block(index: int) -> pa.Table:
        table, start = _parse(blocks[index], layout, kinds), starts[index]
        for batch in table.select(list(numeric.values())).to_batches() if numeric else ():
            cells = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            numbers[:, start : start + len(batch)] = cells.T
            start += len(batch)
        return table.select(list(worded.values()))

    texts = in_parallel(read_block, range(len(blocks)))
    if len(blocks) > 1:
        pa.default_memory_pool().release_unused()
    if sum(map(len, texts)) < lines:
        rows = np.concatenate([start + np.arange(len(text)) for start, text in zip(starts, texts, strict=True)])
        numbers = _closed_up(numbers, rows)
    return side_by_side(numbers, list(numeric), dict(zip(worded, pa.concat_tables(texts).columns, strict=True)))


def _closed_up(numbers: Floats, rows: np.ndarray) -> Floats:
    """Without the gaps that empty lines and comments left, and in the same memory."""
    closed = numbers.reshape(-1)[: len(numbers) * len(rows)].reshape(len(numbers), len(rows))
    for target, column in zip(closed, numbers, strict=True):
        target[:] = column[rows]
    return closed


def _parse(block: _Block, layout: Layout, kinds: dict[int, pa.DataType]) -> pa.Table:
    names = [str(column) for column in range(len(layout.header))]
    ragged: list[csv.InvalidRow] = []

    def on_ragged_row(row: csv.InvalidRow) -> str:
        if row.text.strip(" \t" + layout.separator) and not row.text.startswith("#"):
            ragged.append(row)
        return "skip" if len(ragged) < _MOST_RAGGED else "error"

    try:
        table = csv.read_csv(
            pa.py_buffer(block.text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * limits.LONGEST_LINE),
            csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_ragged_row),
            csv.ConvertOptions(column_types={str(column): kind for column, kind in kinds.items()}, null_values=_NULLS),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
    if ragged:
        if ragged[0].text.count('"') % 2 and re.search(f'(^|{re.escape(layout.separator)})"', ragged[0].text):
            raise InputError(f"the row that starts {ragged[0].text[:30]!r} has an unclosed quote. Close or remove it.")
        others = f" Nor do the rows {some(row.text[:20] for row in ragged[1:])}." if ragged[1:] else ""
        raise InputError(
            f"the row that starts {ragged[0].text[:30]!r} has {ragged[0].actual_columns} cells, and does not fit the "
            f"header's {len(names)}.{others} Mend or remove such rows."
        )
    if len(table) < block.lines:
        _check_quotes(table, layout)
    let_go(block.text)
    return table


def _check_quotes(table: pa.Table, layout: Layout) -> None:
    """An unclosed quote takes the following rows into its cell, with at least one row's separators."""
    for column in (column for column in table.columns if column.type == pa.string()):
        whole_row = pc.greater_equal(pc.count_substring(column, layout.separator), len(layout.header) - 1)
        swallowed = pc.and_(whole_row, pc.match_substring_regex(column, "[\r\n]"))
        if pc.any(swallowed).as_py():
            start = column.filter(swallowed)[0].as_py()[:30]
            raise InputError(f"the cell that starts {start!r} has an unclosed quote. Close or remove it.")
