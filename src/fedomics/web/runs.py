"""The first page, the demo, and what all runs share: watching, answering, stopping and results."""

import tempfile
import zipfile
from pathlib import Path
from typing import Any

from flask import Blueprint, redirect, render_template, request, send_file, send_from_directory, url_for
from flask.typing import ResponseReturnValue

import fedomics
from fedomics.demo import write_demo
from fedomics.web.job import Job
from fedomics.web.workspace import new_folder, recall, remember, workspace

ROLES = ("demo", "coordinator", "site")
RESULTS, _ABOUT = "results", "about.json"

_RUN = f"/<any({', '.join(ROLES)}):role>/<int:number>"
_UNTRUSTED = "sandbox allow-scripts allow-downloads"  # a report cannot reach the page's buttons

pages = Blueprint("runs", __name__)


def about(run: Path) -> dict[str, str]:
    """What the page knows of a run without opening its invitation, which expires."""
    return recall(run / _ABOUT)


def note(run: Path, **fields: str) -> None:
    remember(run / _ABOUT, about(run) | fields)


def to_page(run: Path) -> ResponseReturnValue:
    return redirect(url_for(_page_of(run.parent.name), number=int(run.name)), 303)


def standing(run: Path) -> dict[str, Any]:
    """What `panel.html` shows."""
    job, known = workspace().jobs.get(run), about(run)
    has_results = (run / RESULTS / "run.json").exists()
    return {
        "here": {"role": run.parent.name, "number": int(run.name)},
        "about": known,
        "job": job,
        "state": job.state if job else "finished" if has_results else "not running",
        "parties": known.get("parties", "").splitlines(),
        "steps": known.get("steps", "").splitlines(),
        "has_results": has_results,
        "folder": run / RESULTS,
        "own_reports": sorted(path.parent.name for path in run.glob(f"{RESULTS}/sites/*/report.html")),
    }


@pages.get("/")
def home() -> str:
    runs = [standing(run) | {"page": _page_of(role)} for role in ROLES for run in workspace().runs(role)]
    return render_template("home.html", runs=[run for run in runs if run["about"]], folder=workspace().folder)


@pages.post("/demo")
def start_demo() -> ResponseReturnValue:
    def work(job: Job) -> None:
        job.show("writing the simulated files")
        study, sites = write_demo(run)
        job.show("running the study. The first run on a computer compiles code, which takes a little longer")
        fedomics.simulate(study, sites, out=run / RESULTS)

    with new_folder(workspace().folder / "demo") as run:
        note(run, study="Three simulated hospitals")
    workspace().start(run, work)
    return to_page(run)


@pages.get("/demo/<int:number>")
def demo(number: int) -> str:
    return render_template("demo.html", **standing(workspace().run("demo", number)))


@pages.get(f"{_RUN}/panel")
def panel(role: str, number: int) -> str:
    return render_template("panel.html", **standing(workspace().run(role, number)))


@pages.post(f"{_RUN}/answer")
def answer(role: str, number: int) -> ResponseReturnValue:
    if job := workspace().jobs.get(run := workspace().run(role, number)):
        job.answer(request.form["question"], request.form["answer"] == "yes")
    return to_page(run)


@pages.post(f"{_RUN}/stop")
def stop(role: str, number: int) -> ResponseReturnValue:
    if job := workspace().jobs.get(run := workspace().run(role, number)):
        job.stop()
    return to_page(run)


@pages.get(f"{_RUN}/results/<path:name>")
def result(role: str, number: int, name: str) -> ResponseReturnValue:
    is_shown = name.endswith(".html") and "download" not in request.args
    response = send_from_directory(workspace().run(role, number) / RESULTS, name, as_attachment=not is_shown)
    response.headers.update({"Content-Security-Policy": _UNTRUSTED, "Cache-Control": "no-store"})
    return response


@pages.get(f"{_RUN}/<any(shared, own):part>-results.zip")
def archive(role: str, number: int, part: str) -> ResponseReturnValue:
    """Apart, so that what is sent on cannot hold a sample by mistake."""
    folder, file = workspace().run(role, number) / RESULTS, tempfile.TemporaryFile()  # noqa: SIM115 (sent, then closed)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            top = path.relative_to(folder).parts[0]
            if top != "earlier" and not top.startswith(".") and (top == "sites") == (part == "own"):
                zipped.write(path, path.relative_to(folder))
    file.seek(0)
    return send_file(file, download_name=f"{part}-results.zip", as_attachment=True)


def _page_of(role: str) -> str:
    return "runs.demo" if role == "demo" else f"{role}.page"
