"""The manual names everything that the code offers, and nothing else."""

import inspect
import json
import os
import re
from dataclasses import fields, is_dataclass

import pytest
import typer
from manual import PAGES, ROOT, Markdown
from pydantic import BaseModel

import fedomics
from fedomics.boundary.policy import Policy
from fedomics.boundary.releases import DECLARED
from fedomics.cli import app
from fedomics.inputs.fedrbe import Config
from fedomics.inputs.settings import Files, Settings
from fedomics.methods import agreement
from fedomics.report.consent import releases_page
from fedomics.report.result import SiteResult
from fedomics.run import method_of
from fedomics.study.catalogue import CATALOGUE
from fedomics.study.rules import FeatureRules, SampleRules
from fedomics.study.schema import Study
from fedomics.study.steps import Comparison, Step

COMMANDS = typer.main.get_command(app).commands
CLASSES = {name: found for name in fedomics.__all__ if inspect.isclass(found := getattr(fedomics, name))}


def section(page, anchor):
    return Markdown.of(f"docs/{page}.md").sections()[anchor]


def keys_of(model: type[BaseModel], prefix="", but=()):
    return {prefix + key: field for key, field in model.model_fields.items() if key not in but}


def documented_keys(part):
    """Each key's cell of defaults."""
    return {key: default for keys, default, *_ in part.rows("Key") for key in Markdown(keys).code()}


def assert_defaults(documented, keys):
    """Where a default is a plain value, and not one that the page must put in words."""
    for key in documented.keys() & keys.keys():
        default, cell = keys[key].default, documented[key].replace("`", "")
        if keys[key].is_required():
            assert cell == "required", key
        elif isinstance(default, str | int | float):
            assert json.dumps(default).removesuffix(".0") in cell.split(", "), key


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for link in (link for link in Markdown.of(page).links() if not link.startswith("https://")):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in Markdown.of(target).sections(), link


def test_the_readme_leads_to_every_page():
    linked = {
        os.path.normpath((ROOT / page).parent / link.partition("#")[0])
        for page in ("README.md", "docs/study-file.md")
        for link in Markdown.of(page).links()
    }
    assert not [page for page in PAGES[1:] if str(ROOT / page) not in linked]


def test_the_code_names_only_pages_that_exist():
    sources = [path for folder in ("src", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    named = {page for path in sources for page in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert named <= set(PAGES)


def test_the_architecture_names_only_files_that_exist():
    page = Markdown.of("docs/architecture.md")
    for name in (name for name in page.code() if re.fullmatch(r"[\w/*]+(\.py|\.R|/)", name)):
        assert [*ROOT.glob(name), *ROOT.glob(f"src/fedomics/{name}")], name


def test_every_command_has_a_section():
    assert set(Markdown.of("docs/commands.md").sections()) - {"commands"} == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_s_section_has_its_options(name):
    options = {flag for option in COMMANDS[name].params for flag in [*option.opts, *option.secondary_opts]}
    part = section("commands", name)
    named = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(part.code())))
    if name == "ui":
        named = named - {"-L"} | {"--browser"}  # the default
    assert named == {flag for flag in options if flag.startswith("-")}

    defaults = {option.opts[0]: option.default for option in COMMANDS[name].params}
    for flag, cell, *_ in part.rows("Option"):
        if type(default := defaults.get(flag.strip("`"))) in (int, float) and default:
            assert cell == f"{default:g}", flag


@pytest.mark.parametrize(
    ("page", "anchor", "keys"),
    [
        (
            "study-file",
            "keys",
            keys_of(Study, but=["samples", "features"])
            | keys_of(SampleRules, "samples.")
            | keys_of(FeatureRules, "features.")
            | keys_of(Step, "steps.", but=["method"]),
        ),
        ("site-folder", "sitetoml", keys_of(Settings, but=["files"]) | keys_of(Files, "files.")),
        ("security", "a-sites-policy", keys_of(Policy)),
    ],
    ids=["study", "site", "policy"],
)
def test_a_file_s_keys_and_defaults(page, anchor, keys):
    documented = documented_keys(section(page, anchor))
    assert set(documented) == set(keys)
    assert_defaults(documented, keys)


def test_the_keys_of_a_test_and_of_fedrbe():
    examples = " ".join(test for test, *_ in section("study-file", "tests").rows("Test"))
    assert set(re.findall(r"(\w+) = ", examples)) == set(Comparison.model_fields)
    assert set(documented_keys(section("commands", "fedrbe"))) == set(Config.model_fields)


def test_every_method_has_a_page():
    assert {path.stem for path in ROOT.glob("docs/methods/*")} == set(CATALOGUE)


@pytest.mark.parametrize("method", CATALOGUE)
def test_a_method_s_page(method):
    page = Markdown.of(f"docs/methods/{method}.md")
    assert f'method = "{method}"' in page.blocks()[0].text
    assert {"when-not-to-use-it", "output", "counterpart", "known-differences"} <= set(page.sections())

    keys, part = keys_of(CATALOGUE[method].keys, but=Step.model_fields), page.sections()["keys"]
    assert set(documented_keys(part)) <= set(keys) <= set(part.code())
    assert_defaults(documented_keys(part), keys)


def releases_on(page):
    """Those that it names, and those of the pages that it refers to."""
    part = Markdown.of(f"docs/methods/{page}").sections()["what-it-releases"]
    named = {name for name in part.code() if name not in CATALOGUE and re.fullmatch(r"[a-z]+(-[a-z]+)*", name)}
    others = [link.removesuffix("#what-it-releases") for link in part.links() if link.endswith("#what-it-releases")]
    return named - {"label"}, {name for other in others for names in releases_on(other) for name in names}


@pytest.mark.parametrize("method", CATALOGUE)
def test_a_method_s_page_names_all_that_it_releases(method):
    declared = {release.name for release in method_of(Step(name="step", method=method)).RELEASES}
    named, inherited = releases_on(f"{method}.md")
    assert named <= declared
    assert declared - {release.name for release in agreement.RELEASES} <= named | inherited


def test_the_page_of_releases_is_generated_from_the_declarations():
    assert Markdown.of("docs/releases.md").text == releases_page()
    assert all(release.size for release in DECLARED.values())


def signature(name, function):
    names = [(p.name, p.kind is p.KEYWORD_ONLY) for p in inspect.signature(function).parameters.values()]
    plain, named = ([name for name, only in names if only == kind and name != "self"] for kind in (False, True))
    return f"{name}({', '.join(plain + ['*'] * bool(named) + named)})"


def python_names():
    page = Markdown.of("docs/python.md")
    rows = [row for heading in ("Function", "Member", "Error") for row in page.rows(heading)]
    return {name for names, _ in rows for name in Markdown(names).code()}


def test_every_public_name_is_in_the_python_reference():
    assert {re.match(r"\w+", name)[0] for name in python_names()} == {*fedomics.__all__, "SiteResult"}


def test_the_python_reference_has_the_code_s_signatures():
    classes = CLASSES | {"SiteResult": SiteResult}
    offered = {signature(name, getattr(fedomics, name)) for name in fedomics.__all__ if name not in classes}
    offered |= {signature(name, classes[name]) for name in ("Site", "Patience")}
    attributes = set()
    for name, kind in classes.items():
        if issubclass(kind, Exception):
            offered.add(name)
        methods = (method for method in vars(kind) if method[0] != "_" and callable(getattr(kind, method)))
        offered |= {signature(f"{name}.{method}", getattr(kind, method)) for method in methods}
        attributes |= {f"{name}.{field.name}" for field in (fields(kind) if is_dataclass(kind) else ())}
    assert python_names() - attributes == offered
