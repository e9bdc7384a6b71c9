"""A file's bytes, unpacked within the limits."""

import lzma
import mmap
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from fedomics.errors import InputError, some
from fedomics.inputs import limits

_ARROW_CODECS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
PACKED = (*_ARROW_CODECS, ".xz", ".zip")
UNPACKING_ERRORS = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, NotImplementedError)
PACKED_ENDING = f"({'|'.join(map(re.escape, PACKED))})?"  # as a pattern

_CHUNK = 2**20


def read_start(path: Path, size: int = 1 << 16) -> bytes:
    with _opened(path) as (stream, _):
        return stream.read(size)


def read_text_bytes(path: Path) -> memoryview:
    with _opened(path) as (stream, file):
        packed = path.stat().st_size
        limits.check_size(packed, packed)
        if path.suffix.casefold() not in PACKED:
            return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if packed else b"")
        data, line_ends, unbroken = bytearray(), 0, 0
        while chunk := stream.read(_CHUNK):
            line_ends += (found := count_lines(memoryview(chunk)) - 1)
            if (unbroken := 0 if found else unbroken + len(chunk)) > limits.LONGEST_LINE:
                raise limits.over_limit("bytes in a line", limits.LONGEST_LINE)
            limits.check_shape(line_ends - 1, 1)
            limits.check_size(len(data) + len(chunk), file.tell())
            data += chunk
        return memoryview(data)


def count_lines(text: memoryview) -> int:
    r"""
    >>> count_lines(memoryview(b"a\r\nb\rc\n")), count_lines(memoryview(b"a\n\nb"))
    (3, 3)
    """
    codes = np.asarray(text)
    feeds, returns = codes[:-1] == ord("\n"), codes[:-1] == ord("\r")
    lone_returns = np.count_nonzero(returns & (codes[1:] != ord("\n"))) if returns.any() else 0
    return int(np.count_nonzero(feeds) + lone_returns) + 1


def let_go(text: memoryview) -> None:
    """Take the pages of a mapped file out of this process's memory. Any that is read again comes back by itself."""
    if isinstance(text.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        text.obj.madvise(mmap.MADV_DONTNEED)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The unpacked stream, and the file under it."""
    suffix = path.suffix.casefold()
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            stream: IO[bytes] = file
            if suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_only_member(archive)))
            elif suffix in PACKED:
                stream = lzma.open(stream) if suffix == ".xz" else pa.input_stream(stream, _ARROW_CODECS[suffix])  # noqa: SIM115
            yield stream, file
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise InputError(
            f"{os.strerror(error.errno or 0)}. Check that it is there, and that you may read it."
        ) from None
    except UNPACKING_ERRORS as error:
        raise InputError(f"it is cut short, damaged or not a {suffix} file ({error}). Copy it again.") from None


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX")]
    if len(members) != 1 or members[0].flag_bits & 1:
        names = some(member.filename for member in members)
        raise InputError(f"a zip file must hold one table, without a password. Unpack it: it holds {names or 'none'}.")
    return members[0]
