"""The coordinator's pages: build a study, hand out the invitations and run the hub."""

import shutil
import tempfile
import tomllib
from pathlib import Path

from flask import Blueprint, redirect, render_template, request, send_from_directory, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

import fedomics
from fedomics.drafts.study import draft_study
from fedomics.drafts.survey import survey
from fedomics.errors import FedomicsError, StudyError
from fedomics.network.invitations import SUFFIX
from fedomics.report.consent import describe
from fedomics.study.catalogue import CATALOGUE
from fedomics.study.rules import FeatureRules, SampleRules
from fedomics.study.schema import Study
from fedomics.study.steps import Comparison
from fedomics.web.runs import RESULTS, note, standing, to_page
from fedomics.web.study_fields import fields_of
from fedomics.web.study_form import StudyForm, as_toml
from fedomics.web.workspace import new_folder, recall, remember, save_uploads, typed_folder, workspace

_STUDY, _HUB, _ANNOTATION = "study.toml", "hub", "features.annotation"

pages = Blueprint("coordinator", __name__, url_prefix="/coordinator")


@pages.get("/new")
def build() -> str:
    steps = {name: method.keys for name, method in CATALOGUE.items()}
    models: dict[str, type[BaseModel]]
    models = {"study": Study, "samples": SampleRules, "features": FeatureRules, "test": Comparison, **steps}
    return render_template(
        "build.html",
        form=_draft(),
        fields={name: fields_of(model) for name, model in models.items()},
        methods={name: method.purpose[0].upper() + method.purpose[1:] for name, method in CATALOGUE.items()},
        testing=[name for name, model in steps.items() if "tests" in model.model_fields],
    )


@pages.post("/new/check")
def check() -> ResponseReturnValue:
    """Called at each key stroke."""
    problems, study, remark = _keep(StudyForm(request.form.to_dict())).judge()
    return {"problems": problems, "text": as_toml(study) if study else "", "remark": remark}


@pages.post("/new")
def edit() -> ResponseReturnValue:
    form = StudyForm(request.form.to_dict())
    action, _, place = form.pop("action", "").partition(" ")
    if action == "invite":
        return to_page(_invite(_keep(form)))
    if action == "add":
        form.add(place)
    elif action == "remove":
        form.remove(place)
    elif action == "raise":
        form.raise_step(place)
    if request.files.get("annotation"):
        with new_folder(workspace().folder / "annotations") as folder:
            [path] = save_uploads([request.files["annotation"]], folder)
        form[_ANNOTATION] = path.relative_to(workspace().folder).as_posix()
    for row in (row for row in form.rows("steps") if not form.rows(f"{row}.tests") and action != "remove"):
        form.add(f"{row}.tests")  # shown only if the method takes tests
    _keep(form)
    return redirect(url_for(".build"), 303)


@pages.post("/new/load")
def load() -> ResponseReturnValue:
    """From a study file, or drafted from a site's folder."""
    if folder := request.form.get("folder", "").strip():
        study = Study.checked(tomllib.loads(draft_study(survey(typed_folder(folder), None))), "draft", StudyError)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            study = Study.read(save_uploads(request.files.getlist("study"), Path(scratch))[0], StudyError)
    _keep(_draft().showing(study))
    return redirect(url_for(".build"), 303)


@pages.get("/<int:number>")
def page(number: int) -> str:
    run = workspace().run("coordinator", number)
    return render_template(
        "coordinator.html", description=describe(Study.read(run / _STUDY, StudyError)), **standing(run)
    )


@pages.get("/<int:number>/invitations/<party>")
def invitation(number: int, party: str) -> ResponseReturnValue:
    hub = workspace().run("coordinator", number) / _HUB
    return send_from_directory(hub, party + SUFFIX, as_attachment=True, mimetype="application/octet-stream")


@pages.get(f"/<int:number>/{_STUDY}")
def study_file(number: int) -> ResponseReturnValue:
    return send_from_directory(workspace().run("coordinator", number), _STUDY, as_attachment=True)


@pages.post("/<int:number>/start")
def start(number: int) -> ResponseReturnValue:
    run, listen = workspace().run("coordinator", number), request.form.get("listen", "").strip()
    note(run, listen=listen)
    workspace().start(
        run, lambda job: fedomics.coordinate(run / _HUB, run / RESULTS, listen=listen or None, operator=job)
    )
    return to_page(run)


def _draft() -> StudyForm:
    return StudyForm(recall(workspace().folder / "draft.json")) or StudyForm.example()


def _keep(form: StudyForm) -> StudyForm:
    remember(workspace().folder / "draft.json", form)
    return form


def _invite(form: StudyForm) -> Path:
    with new_folder(workspace().folder / "coordinator") as run:
        if annotation := form[_ANNOTATION].strip():
            # The study goes to the sites, so it names the table without this computer's folders.
            form = StudyForm(form | {_ANNOTATION: Path(annotation).name})
            shutil.copyfile(workspace().folder / annotation, run / form[_ANNOTATION])
        problems, study, _ = form.judge()
        if problems or study is None:
            raise FedomicsError("\n".join(text for _, text in problems))
        (run / _STUDY).write_text(as_toml(study), "utf-8")
        host, port = form["host"].strip(), int(float(form["port"]))
        parties = fedomics.invite(run / _STUDY, host, port, form.sites, run / _HUB)
        steps = "\n".join(step.name for step in study.steps)
        note(run, study=study.name, hub=f"{host}, port {port}", parties="\n".join(sorted(parties)), steps=steps)
    return run
