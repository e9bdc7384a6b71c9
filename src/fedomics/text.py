"""Showing text that somebody else wrote."""


def printable(text: str) -> str:
    r"""Somebody else's text, unable to move the cursor or start a line of its own.

    >>> printable("north\x1b[2J\n")
    'north?[2J?'
    """
    return text if text.isprintable() else "".join(letter if letter.isprintable() else "?" for letter in text)
