"""Every block of the README and the manual is run, in the demo's folder."""

import pytest
from manual import INSTALLING, PAGES, ROOT, Markdown, command_with
from reader import Reader
from stand_ins import STAND_INS

from fedomics.demo import write_demo

TESTING = command_with("README.md", "pytest")
NOT_RUN_HERE = [
    *INSTALLING.values(),  # test_installing.py runs them
    TESTING,  # .ci/run does
    Markdown.of("docs/protocol.md").sections()["test-vectors"].blocks()[0].text.strip(),  # test_protocol.py works them
    command_with("docs/architecture.md", "uv pip compile"),  # not run: it would replace the tested versions
]


@pytest.mark.parametrize("name", [name for name in PAGES if Markdown.of(name).blocks()])
def test_a_reader_can_follow_the_page(name, tmp_path):
    page = Markdown.of(name)
    blocks = [block for block in page.blocks() if block.text.strip() not in NOT_RUN_HERE]
    if not any(block.text.startswith("fedomics demo") for block in blocks):
        write_demo(tmp_path)
    for folder, make in STAND_INS.items():
        if folder in page.code():
            make(tmp_path)
    reader = Reader(tmp_path)
    reader.follow(blocks)
    reader.finds_the_files(page)


def test_ci_runs_the_readme_s_test_command():
    assert TESTING in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```r\nlibrary(edgeR)\n```", "neither run nor accounted for"),
        ("    an indented block", "neither run nor accounted for"),
        ("```toml\nname = 'nameless'\n```", "neither run nor accounted for"),
        ("```toml\n# a.toml\n```", "no command reads"),
        ("```sh\nfalse\ntrue\n```", "false"),
        ("```python\nraise ValueError('wrong')\n```", "ValueError: wrong"),
        ("```sh\ntouch a   # writes a and b\n```", "writes a and b"),
        ("```sh\necho 5 genes\n```\n```text\n6 genes\n```", "5 genes"),
        ("| File | Holds |\n|---|---|\n| `a.tsv` | Much |", "no a.tsv"),
        ("```sh\necho x > a.tsv\n```\n| File | Holds |\n|---|---|\n| `a.tsv` | Columns `x`, `y` |", "a.tsv"),
    ],
)
def test_a_page_that_is_wrong_fails(text, complaint, tmp_path):
    page, reader = Markdown(text), Reader(tmp_path)
    with pytest.raises((AssertionError, pytest.fail.Exception), match=complaint):
        reader.follow(page.blocks())
        reader.finds_the_files(page)
