"""A site's pages: open an invitation, fit the files to it, take part, and read the ledgers."""

from pathlib import Path
from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

import fedomics
from fedomics.boundary.ledger import Ledger
from fedomics.boundary.releases import DECLARED
from fedomics.boundary.roster import COMPENSATOR
from fedomics.boundary.wire import HUB
from fedomics.errors import FedomicsError
from fedomics.inputs.folder import entries
from fedomics.network.invitations import Invitation
from fedomics.report.consent import describe
from fedomics.report.ledger import find_ledgers, summarize
from fedomics.web.runs import RESULTS, about, note, standing, to_page
from fedomics.web.site_folder import SiteFolder
from fedomics.web.workspace import new_folder, save_uploads, typed_folder, workspace

_INVITATION, _WHAT = "own.invite", "an invitation, NAME.invite"
_POLICY_FIELDS = ("min_sites", "min_group", "allow_exact")
_MOST_FOLDERS = 500

pages = Blueprint("site", __name__, url_prefix="/site")


@pages.post("/open")
def open_invitation() -> ResponseReturnValue:
    with new_folder(workspace().folder / "site") as run:
        path = save_uploads(request.files.getlist("invitation")[:1], run)[0]
        own = Invitation.open(path, _WHAT)
        if own.name == HUB:
            raise FedomicsError("This is the hub's own file. Open the one that ends in .invite.")
        path.rename(run / _INVITATION)
        # One folder for all studies, so that the site keeps one identity and one history.
        (data := workspace().folder / "data").mkdir(0o700, exist_ok=True)
        latest = next((about(other)["data"] for other in workspace().runs("site") if about(other)), str(data))
        plan = own.plan
        lists = {"parties": "\n".join(plan.parties), "steps": "\n".join(step.name for step in plan.study.steps)}
        note(run, study=plan.study.name, name=own.name, hub=str(own.hub), data=latest, **lists)
    return to_page(run)


@pages.get("/<int:number>")
def page(number: int) -> str:
    run = workspace().run("site", number)
    shown: dict[str, Any] = standing(run) | {"is_compensator": about(run).get("name") == COMPENSATOR}
    try:
        if shown["state"] not in ("running", "finished") and not shown["is_compensator"]:
            study = _invitation(run).plan.study
            shown["description"] = describe(study)
            folder = SiteFolder(Path(about(run)["data"]), study)
            shown["settings_text"] = folder.text()
            shown |= {"settings": folder.settings(), "slots": folder.slots(), "entries": folder.entries()}
            if shown["entries"]:
                sheet = folder.sheet()
                shown |= {"columns": [*sheet], "variables": [*folder.variables(sheet)], "verdict": folder.check()}
    except FedomicsError as error:
        shown["problem"] = str(error)
    return render_template("site.html", **shown)


@pages.get("/<int:number>/folders")
def folders(number: int) -> str:
    run = workspace().run("site", number)
    path, problem, inside = typed_folder(request.args.get("at") or "~"), "", []
    try:
        inside = entries(path)[:_MOST_FOLDERS]
    except FedomicsError as error:
        problem = str(error)
    return render_template("folders.html", path=path, inside=inside, problem=problem, **standing(run))


@pages.post("/<int:number>/folder")
def choose_folder(number: int) -> ResponseReturnValue:
    run, path = _idle(number), typed_folder(request.form["path"])
    entries(path)
    note(run, data=str(path))
    return to_page(run)


@pages.post("/<int:number>/<any(file, column, level, rules, text):what>")
def change(number: int, what: str) -> ResponseReturnValue:
    form, folder = request.form, _folder(run := _idle(number))
    if what == "file" and any(uploads := request.files.getlist("upload")):
        with new_folder(folder.path / "added") as place:
            paths = save_uploads(uploads, place)
            folder.name_file(form["key"], (paths[0] if len(paths) == 1 else place).relative_to(folder.path).as_posix())
    elif what == "file":
        folder.name_file(form["key"], form["name"])
    elif what == "column":
        folder.map_column(form["variable"], form["column"])
    elif what == "level":
        folder.map_level(form["variable"], form["spelling"], form["level"])
    elif what == "rules":
        folder.set_rules(
            [*filter(None, map(str.strip, form["exclude"].splitlines()))], {key: form[key] for key in _POLICY_FIELDS}
        )
    else:
        folder.write(form["text"].replace("\r\n", "\n"))
    return to_page(run)


@pages.post("/<int:number>/start")
def start(number: int) -> ResponseReturnValue:
    run = workspace().run("site", number)
    places = [] if about(run)["name"] == COMPENSATOR else [Path(about(run)["data"]), run / RESULTS]
    workspace().start(run, lambda job: fedomics.join(run / _INVITATION, *places, operator=job))
    return to_page(run)


@pages.get("/<int:number>/ledgers")
def ledgers(number: int) -> str:
    run = workspace().run("site", number)
    try:
        paths = find_ledgers(Path(about(run)["data"]))
    except FedomicsError:
        paths = []
    return render_template("ledgers.html", ledgers=[*map(_ledger, paths[::-1])], declared=DECLARED, **standing(run))


def _ledger(path: Path) -> dict[str, Any]:
    """One that was changed must not hide the others."""
    try:
        ledger, summary = Ledger.read(path), summarize(path).split("\n")
    except FedomicsError as error:
        return {"problem": str(error)}
    facts = [line for line in summary[1:] if not line.startswith(" ")]
    return {"path": path, "study": ledger.heading.get("study"), "facts": facts, "entries": ledger.entries}


def _invitation(run: Path) -> Invitation:
    return Invitation.open(run / _INVITATION, _WHAT)


def _folder(run: Path) -> SiteFolder:
    return SiteFolder(Path(about(run)["data"]), _invitation(run).plan.study)


def _idle(number: int) -> Path:
    if workspace().is_busy(run := workspace().run("site", number)):
        raise FedomicsError("This study is running, so its files cannot change. Stop it first.")
    return run
