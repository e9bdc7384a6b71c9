"""Telling which of a folder's files each hold one sample, which program wrote them, and where their rows start."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fedomics.errors import InputError, located, some
from fedomics.inputs.formats import gct
from fedomics.inputs.formats.content import Location
from fedomics.inputs.formats.layout import ID_HEADING, NUMBER, cells_of, separator_of
from fedomics.inputs.formats.tables import ONE_SAMPLE, QUANTIFIERS
from fedomics.inputs.formats.unpacking import PACKED_ENDING, read_start

PLAIN, SALMON_GENES = "HTSeq", "Salmon genes"  # the first is any table of ids and one column of counts
COLUMNS = {name: marks[-3:] for name, marks in QUANTIFIERS.items()}
COLUMNS |= {"STAR": COLUMNS["GDC"], SALMON_GENES: COLUMNS["Salmon"], PLAIN: ("count",)}

_FILE_NAME = re.compile(rf".*\.(sf|results|tab|tsv|txt|csv|counts?|htseq|gct){PACKED_ENDING}", re.IGNORECASE)
_NOT_SAMPLES = re.compile(r"SJ\.out\.tab|\.summary|^(samples|tx2gene|ambig_info|flenDist|MANIFEST)\.", re.IGNORECASE)
_GLIMPSE = 30  # lines
_WHOLE = re.compile(r"\d+(\.0*)?|\d(\.\d+)?[eE]\+?\d+")  # R writes 100000 as 1e+05
_COUNT_HEADING = re.compile(r"(raw|read|num)?[._ ]?(counts?|reads)", re.IGNORECASE)


class SampleFile(NamedTuple):
    path: Path
    name: str
    program: str
    header: bytes = b""  # to put in place of all before `start`, where the program writes none
    start: int = 0


def find_samples(where: Location) -> list[SampleFile]:
    """The files of one program. Its logs and other by-products are passed over."""
    found: dict[str, list[SampleFile]] = {}
    for path in where.files:
        if _FILE_NAME.fullmatch(path.name) and not _NOT_SAMPLES.search(path.name):
            name = os.fsencode(path.relative_to(where.path).as_posix()).decode(errors="replace")
            with located(name):
                file = _sniff(path, name)
            if file:
                found.setdefault(file.program, []).append(file)
            elif ONE_SAMPLE.fullmatch(path.name):
                raise InputError(f"{name}: it is empty, or does not start as its program's files do. Copy it again.")
    others = ((PLAIN, program) for program in COLUMNS if program != PLAIN)
    for second_best, best in (("RSEM isoforms", "RSEM"), (SALMON_GENES, "Salmon"), *others):
        if best in found:
            found.pop(second_best, None)
    if len(found) > 1:
        raise InputError(
            f"there are files from {some(found)}. To choose, put a pattern such as "
            'counts = "FOLDER/*/quant.sf" under [files] in site.toml.'
        )
    return next(iter(found.values()), [])


def _sniff(path: Path, name: str) -> SampleFile | None:
    head = read_start(path)
    lines = _first_lines(head)
    if gct.START.match(head) and lines:
        return SampleFile(path, name, PLAIN) if re.findall(r"\d+", lines[min(lines)])[1:2] == ["1"] else None
    if len(lines) < 2 or b"\0" in head:
        return None
    separator = Counter(map(separator_of, reversed(lines.values()))).most_common(1)[0][0]
    rows = {start: cells_of(line.rstrip(separator), separator) for start, line in lines.items()}
    for names in ({cell.casefold() for cell in row} for row in rows.values()):
        for program, marks in QUANTIFIERS.items():
            if names.issuperset(map(str.casefold, marks)):
                return SampleFile(path, name, SALMON_GENES if program == "Salmon" and ".genes." in name else program)

    # These programs write no header, and people add titles and headers of their own.
    width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]
    body = {start: row for start, row in rows.items() if len(row) == width and _has_id_and_number(row)}
    if 2 * len(body) < len(rows) - 3 or not body:
        return None
    start, table = min(body), list(body.values())
    if width == 4 and (table[0][0] == "N_unmapped" or "ReadsPerGene" in name) and all(map(NUMBER.match, table[0][1:])):
        program, header = "STAR", ["gene", *COLUMNS["STAR"]]
    else:
        above = [row for place, row in rows.items() if place < start and len(row) == width]
        program, header = PLAIN, above[-1] if above else ["gene", *["about"] * (width - 1)]
        if (counts := _column_of_counts(header, table)) is None:
            return None
        header[counts] = COLUMNS[PLAIN][0]
    line = separator.join('"' + heading.replace('"', "") + '"' for heading in header)
    return SampleFile(path, name, program, f"{line}\n".encode(), start)


def _first_lines(head: bytes) -> dict[int, str]:
    """By where they start, without empty lines and comments."""
    lines, start = {}, 0
    for line in head.splitlines(keepends=True)[:_GLIMPSE]:
        text = line.decode("utf-8-sig", "replace").rstrip("\r\n")
        if text.strip(" \t,;") and not re.match(r'"?#(?!gene\t)', text):
            lines[start] = text
        start += len(line)
    return lines


def _has_id_and_number(row: list[str]) -> bool:
    """A header may end in a number too: the sample's."""
    first, *rest = list(filter(None, row)) or [""]
    return any(map(NUMBER.fullmatch, rest)) and not ID_HEADING.fullmatch(first)


def _column_of_counts(header: list[str], rows: list[list[str]]) -> int | None:
    """None where it could be one of several, or its values are more likely FPKM than counts."""
    numeric = [i for i in range(1, len(header)) if 2 * sum(bool(NUMBER.fullmatch(row[i])) for row in rows) > len(rows)]
    if header[0] == "Geneid" and "Length" in header:  # featureCounts
        numeric = [index for index in numeric if index > header.index("Length")]
        return numeric[0] if len(numeric) == 1 else None
    if len(named := [index for index in numeric if _COUNT_HEADING.fullmatch(header[index])]) == 1:
        return named[0]
    if numeric != [len(header) - 1]:
        return None
    counts = [row[-1] for row in rows if row[-1].strip("0.")]
    return numeric[0] if 2 * sum(bool(_WHOLE.fullmatch(cell)) for cell in counts) >= len(counts) else None
