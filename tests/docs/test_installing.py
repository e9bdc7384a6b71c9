"""The manual's ways to install, as typed, into new environments that know nothing of the checkout."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import helpers
import pytest
from consortium import tables
from manual import INSTALLING, ROOT, Markdown
from reader import Reader

SITES = ("harbour", "hillside", "riverside")


@pytest.fixture
def clone(tmp_path):
    """Of what a commit of the working tree would hold."""
    helpers.require(os.environ.get("CI"), "a package index and a few minutes: set CI=true")
    origin = tmp_path / "origin"
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=ci", "-c", "user.email=ci@example.org"]
    for command in (
        ["git", "init", "-q", "--bare", origin],
        [*git, "add", "--all"],
        [*git, "commit", "-q", "--message=Snapshot"],
        ["git", "clone", "-q", origin, tmp_path / "clone"],
    ):
        subprocess.run(command, cwd=ROOT, check=True)
    yield tmp_path / "clone"
    for environment in tmp_path.glob("*/*env"):  # each takes about a gigabyte
        shutil.rmtree(environment)


def newcomer(folder, environment):
    folder.mkdir(exist_ok=True)
    return Reader(folder, environment / "bin", inherit=lambda name: not name.startswith(("PYTHON", "NUMBA")))


def at_a_site(clone):
    """With only the lock file."""
    site = newcomer(clone.with_name("site"), clone.with_name("site") / "env")
    shutil.copy(clone / "requirements.lock", site.folder)
    return site


def runs_the_demo_and_a_networked_study(environment, folder):
    reader = newcomer(folder, environment)
    package = Path(reader.run("python -c 'import fedomics; print(fedomics.__file__)'").strip())
    assert package.is_relative_to(environment)
    reader.run("fedomics demo   # writes fedomics-demo/results/report.html")
    reader.folder /= "fedomics-demo"
    reader.follow(Markdown.of("docs/deployment.md").sections()["a-study-in-three-commands"].blocks())

    networked = {}
    for party in ("shared", *(f"at-{site}" for site in SITES)):
        assert (reader.folder / party / "lrt/disease.tsv").is_file()
        networked |= tables(reader.folder / party)
    assert networked == tables(reader.folder / "results")


def test_the_readme_s_first_command_in_a_clean_clone(clone):
    reader = newcomer(clone, clone / "nowhere")
    assert "features at FDR" in reader.run(INSTALLING["demo"])
    assert (clone / "fedomics-demo/results/report.html").is_file()

    reader.run(INSTALLING["clone"])
    runs_the_demo_and_a_networked_study(clone / ".venv", clone.with_name("work"))
    assert reader.run("git status --porcelain") == ""


def test_from_a_wheel(clone):
    newcomer(clone, clone / "nowhere").run(INSTALLING["build"])
    (wheel,) = clone.glob("dist/*.whl")
    source = {path.relative_to(clone / "src").as_posix() for path in clone.glob("src/**/*") if path.is_file()}
    with zipfile.ZipFile(wheel) as packed:
        assert source <= set(packed.namelist())

    site = at_a_site(clone)
    shutil.move(clone / "dist", site.folder)
    shutil.rmtree(clone)
    site.run(INSTALLING["wheel"])
    runs_the_demo_and_a_networked_study(site.folder / "env", clone.with_name("work"))


def test_from_a_git_url(clone):
    site = at_a_site(clone)
    site.run(INSTALLING["git"].replace("/srv/git/fedomics", str(clone)))
    shutil.rmtree(clone)
    runs_the_demo_and_a_networked_study(site.folder / "env", clone.with_name("work"))
