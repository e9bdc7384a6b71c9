"""Which fedomics this is."""

import hashlib
from functools import cache
from pathlib import Path

VERSION = "0.1.0"


@cache
def software() -> str:
    """The version and a digest of the source. Two clones can share a version and still round a sum differently."""
    package, digest = Path(__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("[!.]*.py"), key=Path.as_posix):
        if ".ipynb_checkpoints" not in path.parts:
            digest.update(f"{path.relative_to(package).as_posix()}\0{path.read_text('utf-8')}\0".encode())
    return f"{VERSION}+{digest.hexdigest()[:12]}"
