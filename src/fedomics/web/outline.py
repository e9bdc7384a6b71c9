"""Text that was written for a terminal, as paragraphs and lists."""

import re


def outline(text: str) -> list[tuple[str, list[str]]]:
    r"""Each line that is not indented, with the indented lines under it.

    >>> outline("Steps:\n  1. a long\n      line\n       key = 2\n\nEnd.")
    [('Steps:', ['1. a long line; key = 2']), ('End.', [])]
    """
    unwrapped = re.sub(r"\n {7}(?=\S)", "; ", re.sub(r"\n {6}(?=\S)", " ", text))
    blocks: list[tuple[str, list[str]]] = []
    for line in filter(str.strip, unwrapped.split("\n")):
        if line.startswith(" ") and blocks:
            blocks[-1][1].append(line.strip())
        else:
            blocks.append((line, []))
    return blocks
