"""GCT 1.2 and 1.3: a version, the sizes, and a table whose first columns and rows describe features and samples."""

import re

from fedomics.errors import InputError
from fedomics.inputs import limits
from fedomics.inputs.formats.content import Content, feature_ids
from fedomics.inputs.formats.delimited import decoded, parse_delimited

START = re.compile(rb'(?:\xef\xbb\xbf)?\s*"?#1\.[23]\b[^\r\n]*[\r\n][\s,;]*([^\r\n]*)[\r\n][\s,;]*?(?<=[\r\n])')


def parse_gct(data: bytes | memoryview, feature_id: str | None) -> Content:
    start = START.match(data)
    sizes = [int(size) for size in re.findall(r"\d{1,12}", decoded(start[1]))] if start else []
    if not start or len(sizes) not in (2, 4):
        raise InputError("line 2 of a GCT file must give the numbers of rows and columns. Write the file again.")
    rows, columns, about_features, about_samples = sizes if len(sizes) == 4 else (*sizes, 1, 0)
    limits.check_shape(rows, columns)

    body, sheet = data[start.end() :], None
    if about_samples:
        *top, rest = re.split(rb"[\r\n]+", body, maxsplit=about_samples + 1)
        described = parse_delimited(b"\n".join(top), (), as_text=True)
        sheet = described.iloc[:, about_features:].T.replace("-666", "")  # GCT's mark for a missing description
        body = top[0] + b"\n" + rest
    table = parse_delimited(body, (), as_text=False)
    if table.shape != (rows, about_features + columns):
        raise InputError(
            f"line 2 promises {rows:,} features and {columns:,} samples, and the table has {len(table):,} and "
            f"{table.shape[1] - about_features:,}. Copy the file again or, if you edited it, mend line 2."
        )
    ids = feature_ids(table, feature_id)
    return Content(table.iloc[:, about_features:].set_axis(ids, axis=0), "GCT", sheet=sheet)
