import re
import tomllib
from pathlib import Path

import pytest

from fedomics.boundary.releases import DECLARED
from fedomics.demo import write_demo
from fedomics.inputs.settings import Settings
from fedomics.study.schema import Study

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_privacy_page_lists_every_release_as_declared():
    rows = (ROOT / "docs/privacy.md").read_text("utf-8").split("## Releases")[1].splitlines()
    assert [row for row in rows if row.startswith("| `")] == [
        f"| `{r.name}` | {r.reveals} |" for r in DECLARED.values()
    ]


@pytest.mark.parametrize(
    ("page", "model"),
    [
        ("README.md", Study),
        ("docs/study-file.md", Study),
        ("docs/batch-correction.md", Study),
        ("docs/site-folder.md", Settings),
        ("docs/deployment.md", Settings),
    ],
)
def test_the_toml_examples_are_valid(page, model):
    assert model.model_validate(tomllib.loads("".join(blocks(page, "toml")))).model_fields_set


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo(Path("fedomics-demo"))
    exec(blocks("docs/running.md", "python")[0], {})
    assert (tmp_path / "out/lrt/disease.tsv").exists()
