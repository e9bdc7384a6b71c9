"""Whole studies with no terminal step, in Chromium."""

import os
import zipfile
from pathlib import Path

import helpers
from browsing import HOSTILE, download, press, settle
from consortium import free_port, tables
from playwright.sync_api import expect

import fedomics


def picture(page, name):
    """FEDOMICS_SCREENSHOTS names a folder for them."""
    if folder := os.environ.get("FEDOMICS_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def link(page, name):
    return page.get_by_role("link", name=name)


def choose(page, label, value):
    page.get_by_label(label, exact=True).last.select_option(value)
    settle(page)


def give(page, label, path):
    page.get_by_label(label).set_input_files(path)
    settle(page)


def fill(page, fields):
    for label, text in fields.items():
        page.get_by_label(label, exact=True).last.fill(text)


def invite(page, folder, sites):
    fill(page, {"Sites": ", ".join(sites), "This computer's address": "127.0.0.1", "Port": str(free_port())})
    press(page, "Create the invitations")
    return {name: download(page, link(page, f"{name}.invite"), folder) for name in sites}


def use_folder(page, folder):
    link(page, "Use another folder").click()
    page.get_by_label("Folder").fill(str(folder.parent))
    press(page, "Go")
    link(page, f"{folder.name}/").click()
    expect(page.get_by_text("counts.tsv")).to_be_visible()
    picture(page, "folders")
    press(page, "Use this folder")


def test_the_demo_takes_one_click_and_outlasts_a_restart(launch, visit, tmp_path):
    page = visit((ui := launch("laptop")).address)
    picture(page, "home")
    press(page, "Run the demo")
    expect(page.get_by_text("The study is finished")).to_be_visible()
    picture(page, "demo")
    link(page, "Open the report of harbour").click()
    expect(page.get_by_role("cell", name="harbour-01")).to_be_visible()
    link(page, "Shared report").click()
    expect(page.locator("#found")).to_contain_text("higher in disease")
    page.get_by_label("Search").first.fill("gene0002")
    expect(page.locator("output").first).to_contain_text("of 1")
    assert download(page, page.get_by_title("Download this figure").first, tmp_path).name == "volcano-plot.svg"

    ui.kill()
    page = visit(launch("laptop").address)
    link(page, "Three simulated hospitals").click()
    saved = download(page, link(page, "Download the report"), tmp_path)
    assert saved.read_bytes() == (ui.workspace / "demo/1/results/report.html").read_bytes()


def test_three_sites_run_a_study_over_the_network(launch, visit, tmp_path):
    folders = {path.name: path for path in helpers.write_sites(tmp_path / "files")}
    computers = {name: launch(name) for name in ("hub", *folders)}
    hub = visit(computers["hub"].address)
    link(hub, "Build a study").click()

    fill(hub, {"Study name": HOSTILE, "Variable name": "tissue", "Levels": "normal, tumour"})
    press(hub, "Add a variable")
    choose(hub, "Kind", "number")
    choose(hub, "Method", "edger-lrt")
    fill(hub, {"Variable name": "age", "Formula": "~ site + age + tisue", "Variable": "tissue", "Level": "tumour"})
    expect(hub.locator("[data-problem='steps.0']")).to_contain_text("Did you mean 'tissue'?")
    expect(hub.get_by_role("button", name="Create the invitations")).to_be_disabled()
    picture(hub, "build")
    hub.reload()
    expect(hub.get_by_label("Formula")).to_have_value("~ site + age + tisue")
    fill(hub, {"Formula": "~ site + age + tissue"})
    invitations = invite(hub, tmp_path, list(folders))
    expect(hub.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    study = download(hub, link(hub, "Download study.toml"), tmp_path)
    fedomics.simulate(study, folders.values(), out=tmp_path / "simulated")
    picture(hub, "invitations")
    press(hub, "Start the hub")
    expect(hub.locator("[data-standing=awaited]")).to_have_count(3)

    sites = {name: visit(computers[name].address) for name in folders}
    for name, page in sites.items():
        give(page, "Open an invitation", invitations[name])
        expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    use_folder(sites["a"], folders["a"])
    use_folder(sites["b"], folders["b"])
    page, sheet = sites["c"], tmp_path / "Patienten.csv"
    local = helpers.sites()["c"].samples.rename(columns={"tissue": "Gewebe"})
    local.replace({"tumour": "Krebs", "normal": HOSTILE}).to_csv(sheet, sep=";")
    give(page, "Add counts", folders["c"] / "counts.tsv")
    give(page, "Add sample sheet", sheet)
    expect(page.get_by_text("there is no column 'tissue'")).to_be_visible()
    choose(page, "Column for tissue", "Gewebe")
    choose(page, "Level for Krebs", "tumour")
    expect(page.get_by_role("button", name="Go on to approve or decline")).to_be_disabled()
    picture(page, "site")
    page.reload()
    choose(page, f"Level for {HOSTILE}", "normal")

    for arrived, page in enumerate(sites.values()):
        expect(hub.locator("[data-standing=here]")).to_have_count(arrived)
        picture(hub, "waiting")
        expect(page.get_by_text("No problems here")).to_be_visible()
        press(page, "Go on to approve or decline")
        expect(page.locator("#panel")).to_contain_text("gene-totals")
        picture(page, "approval")
        press(page, "Approve")
    code = hub.locator(".code").inner_text()
    for page in sites.values():
        page.reload()
        expect(page.get_by_text("Compare the safety code", exact=True)).to_be_visible()
        expect(page.locator(".code")).to_have_text(code)
        picture(page, "code")
        press(page, "The codes match")

    expected = tables(tmp_path / "simulated")
    for name, page in {"hub": hub, **sites}.items():
        found = {}
        for text in ["Download all shared results", "Download own results"][: 1 + (name != "hub")]:
            with zipfile.ZipFile(download(page, link(page, text), tmp_path / name)) as zipped:
                assert all(file.startswith("sites/") == (" own " in text) for file in zipped.namelist())
                found |= {file: zipped.read(file) for file in zipped.namelist() if file.endswith(".tsv")}
        assert found == {file: x for file, x in expected.items() if file.startswith(("expression/", f"sites/{name}/"))}
        assert "expression/main.tsv" in found
    picture(page, "finished")

    link(page, "Browse the ledger").click()
    page.get_by_label("Filter").fill("gene-totals")
    expect(page.locator(".scroll tbody tr:visible")).to_have_count(1)
    page.get_by_label("Filter").fill("")
    picture(page, "ledger")
    expect(page.get_by_text("The chain of hashes is whole")).to_be_visible()
    link(hub, "Open the report").click()
    expect(hub.locator("#found")).to_contain_text("higher in tumour")

    hub.goto(computers["hub"].address + "coordinator/new")
    fill(hub, {"Formula": "~ site + tissue"})
    page.goto(computers["c"].address)
    give(page, "Open an invitation", invite(hub, tmp_path / "second", list(folders))["c"])
    for button in ("Go on to approve or decline", "Approve", "Approve even so"):
        press(page, button)
    expect(page.locator("#panel")).to_contain_text("already sent sums about these samples")  # the box is not ticked
    picture(page, "again")
    page.get_by_role("checkbox").check()
    press(page, "Approve even so")
    expect(page.get_by_role("status")).to_contain_text("Waiting for the hub")
    assert not any("Traceback" in ui.output for ui in computers.values())


def test_a_hub_stops_and_starts_again_and_hears_a_site_on_the_same_computer_decline(launch, visit, tmp_path):
    folder, address = helpers.write_sites(tmp_path / "files")[0], launch("both").address
    hub, site = visit(address), visit(address)
    link(hub, "Build a study").click()
    hub.get_by_text("Start from a study file").click()
    hub.get_by_label("Folder").fill(str(folder))
    press(hub, "Draft from this folder")
    expect(hub.get_by_label("Formula")).to_have_value("~ site + tissue")
    invitations = invite(hub, tmp_path, ["a", "b", "c"])
    for button in ("Start the hub", "Stop", "Start the hub"):
        press(hub, button)
        expect(hub.locator("#panel")).to_contain_text("You stopped it" if button == "Stop" else "0 of 3 here")

    give(site, "Open an invitation", folder / "samples.tsv")
    expect(site.get_by_role("alert")).to_contain_text("is not an invitation")
    give(site, "Open an invitation", invitations["a"])
    use_folder(site, folder)
    site.get_by_text("Samples to leave out").click()
    site.get_by_label("Leave out").fill("s01")
    site.reload()
    press(site, "Go on to approve or decline")
    expect(site.get_by_role("alert")).to_have_text("Save this change first.")
    press(site, "Save")
    press(site, "Go on to approve or decline")
    expect(site.locator("#panel")).to_contain_text(f"with {len(helpers.sites()['a'].samples) - 1} samples")
    press(site, "Decline")
    expect(site.locator("#panel")).to_contain_text("no data were sent")
    expect(hub.locator("#panel")).to_contain_text("a declined the study")
