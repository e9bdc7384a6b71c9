"""The README and the pages under docs/, parsed."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]


class Block(NamedTuple):
    language: str
    text: str


class Markdown:
    def __init__(self, text):
        self.text = text
        self._nodes = [*SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).walk()]

    @classmethod
    def of(cls, page):
        return cls((ROOT / page).read_text("utf-8"))

    def _all(self, *types):
        return [node for node in self._nodes if node.type in types]

    def blocks(self):
        return [Block(node.info, node.content) for node in self._all("fence", "code_block")]

    def code(self):
        """Everything in backticks."""
        return [node.content for node in self._all("code_inline")]

    def links(self):
        return [node.attrs.get("href") or node.attrs["src"] for node in self._all("link", "image")]

    def rows(self, heading):
        """The cells of every table whose first column has this heading."""
        tables = (
            [[cell.children[0].content for cell in row.children] for part in table.children for row in part.children]
            for table in self._all("table")
        )
        return [row for header, *rows in tables if header[0] == heading for row in rows]

    def sections(self):
        """By anchor, as GitHub makes them. Each holds its subsections."""
        headings, lines, sections = self._all("heading"), self.text.splitlines(keepends=True), {}
        for at, heading in enumerate(headings):
            end = next((later.map[0] for later in headings[at + 1 :] if later.tag <= heading.tag), None)
            anchor = re.sub(r"[^\w -]", "", heading.children[0].content.lower()).replace(" ", "-")
            sections[anchor] = Markdown("".join(lines[heading.map[1] : end]))
        return sections


def command_with(page, words):
    """The one shell command on a page that holds these words."""
    (command,) = (text for language, text in Markdown.of(page).blocks() if language == "sh" and words in text)
    return command.strip()


INSTALLING = {
    "demo": command_with("README.md", "fedomics demo"),
    "clone": command_with("docs/first-study.md", "pip install"),
    "build": command_with("docs/deployment.md", "pip wheel"),
    "wheel": command_with("docs/deployment.md", ".whl"),
    "git": command_with("docs/deployment.md", "git+file"),
}
