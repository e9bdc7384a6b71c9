"""Who may use the page, and what its forms do to the files."""

import io
import tomllib
from urllib.parse import urlsplit

import helpers
import psutil
import pytest
from consortium import until
from werkzeug.test import Client

from fedomics.errors import InputError
from fedomics.study.schema import Study
from fedomics.web.job import Job
from fedomics.web.server import create_app
from fedomics.web.site_folder import SiteFolder

HOME = "http://127.0.0.1:8123"


@pytest.fixture
def ask(tmp_path):
    app = create_app(tmp_path / "ui")

    def request(path, method="GET", token=app.token, headers=None, **keys):
        headers = {"Origin": HOME} if headers is None and method == "POST" else headers
        return Client(app).open(f"/{token}{path}", base_url=HOME, method=method, headers=headers, **keys)

    return request


@pytest.mark.parametrize(
    "keys",
    [
        {"token": ""},
        {"token": "wrong"},
        {"token": "wröng"},
        {"headers": {"Host": "other.example:8123", "Origin": "http://other.example:8123"}},
        {"headers": {"Origin": "http://other.example"}},
        {"headers": {"Origin": "http://127.0.0.1:8124"}},
        {"headers": {"Origin": "null"}},
        {"headers": {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}},
    ],
)
def test_other_tokens_hosts_and_origins_are_refused(ask, keys, tmp_path):
    assert ask("/").status_code == ask("/static/ui.js").status_code == 200
    for path, method in (("/", "GET"), ("/static/ui.js", "GET"), ("/demo", "POST")):
        assert ask(path, method, **keys).status_code == 403
    assert not any((tmp_path / "ui").iterdir())


def test_a_form_must_name_its_origin_and_pages_may_load_nothing_from_outside(ask):
    assert ask("/demo", "POST", headers={}).status_code == 403
    assert ask("/").headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self'")


def test_each_launch_has_its_own_token_and_listens_on_loopback_only(launch):
    first, second = launch("one"), launch("two")
    assert urlsplit(first.address).path != urlsplit(second.address).path
    listening = {one.laddr for one in psutil.Process(first.popen.pid).net_connections() if one.status == "LISTEN"}
    assert listening == {("127.0.0.1", urlsplit(first.address).port)}


def test_only_results_are_served_and_uploads_stay_in_their_folder(ask, tmp_path):
    (results := tmp_path / "ui/coordinator/1/results").mkdir(parents=True)
    (results / "report.html").write_text("shown")
    (results.parent / "key").write_text("private")
    assert ask("/coordinator/1/results/report.html").headers["Content-Security-Policy"].startswith("sandbox")
    assert ask("/coordinator/1/results/../key").status_code == 404
    answer = ask("/site/open", "POST", data={"invitation": (io.BytesIO(b"{}"), "../a.invite")})
    assert (answer.status_code, answer.mimetype) == (422, "text/plain")
    assert not any((tmp_path / "ui/site").iterdir())


def test_a_folder_may_be_pasted_with_quotes_and_a_wrong_one_is_named(ask, tmp_path):
    def load(text):
        return ask("/coordinator/new/load", "POST", data={"folder": text})

    assert load(f' "{helpers.write_sites(tmp_path / "files")[0]}" ').status_code == 303
    assert "~no-such-user is not a folder" in load("~no-such-user").text
    (tmp_path / "ui/site/1").mkdir(parents=True)
    assert ask("/site/1/folder", "POST", data={"path": ""}).text == "Type a folder's path first."


def test_a_draft_of_format_1_opens(ask, tmp_path):
    (tmp_path / "ui/draft.json").write_text('{"format": 1, "fields": {"name": "kept \\"name\\""}}')
    assert 'value="kept &#34;name&#34;"' in ask("/coordinator/new").text


def test_an_answer_counts_only_for_the_question_that_was_shown():
    answers = []
    job = Job(lambda job: answers.extend([job.approves("study"), job.approves_anew("again")]))
    until(lambda: job.question)
    job.answer(first := job.question.id, True)
    until(lambda: job.question)
    job.answer(first, True)
    job.answer(job.question.id, False)
    until(lambda: job.state == "finished")
    assert answers == [True, False]


@pytest.fixture
def folder(tmp_path):
    return SiteFolder(helpers.write_sites(tmp_path)[0], Study.model_validate(helpers.study()))


def test_a_choice_keeps_the_rest_of_site_toml_and_a_copy_of_its_comments(folder):
    (folder.path / "site.toml").write_text(written := 'exclude = ["s01"]  # withdrew\n[policy]\nmin_group = 9\n')
    folder.map_level("tissue", 'a "b"', "tumour")
    folder.name_file("counts", "counts.tsv")
    keys = tomllib.loads(folder.text())
    assert (keys["exclude"], keys["policy"], keys["levels"]) == (
        ["s01"],
        {"min_group": 9},
        {"tissue": {'a "b"': "tumour"}},
    )
    assert [path.read_text() for path in folder.path.glob("*.bak")] == [written]
    for change in (lambda: folder.write("exclude = ["), lambda: folder.set_rules([], {"min_group": "0"})):
        with pytest.raises(InputError):
            change()
    assert tomllib.loads(folder.text()) == keys


def test_another_column_can_take_the_place_of_a_variable_s_namesake_and_give_it_back(folder):
    assert not folder.check().review.problems
    folder.map_column("tissue", "grade")
    assert "the study's levels are 'normal', 'tumour'" in folder.check().review.problems[0]
    assert next(folder.variables(folder.sheet())).column == "grade"
    folder.map_column("tissue", "tissue")
    assert not folder.check().review.problems
    assert not folder.settings().columns
