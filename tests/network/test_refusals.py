"""Parties that are not who they say, or do not do as agreed."""

import json
import os
import pty
import re
import socket
import ssl
from contextlib import suppress

import helpers
import pytest

import fedomics
from fedomics.network.home import Home
from fedomics.network.invitations import Invitation


def edit(path, change):
    keys = json.loads(path.read_text())
    change(keys)
    path.write_text(json.dumps(keys))


def released(group, name):
    (ledger,) = group.site(name).glob(".fedomics/runs/*/ledger.jsonl")
    return ledger.read_text().splitlines()[1:]


def test_wrong_certificates_are_refused_in_both_directions(consortium):
    group = consortium()
    name, other, _ = group.names
    hub = group.coordinate().says("0 of 3 here")
    real = {party: json.loads(path.read_text())["credentials"] for party, path in group.invitations.items()}
    group.invite("another")
    group.join(name).fails("is not that of this invitation's hub")

    brief = ("--wait-hours", 4 / 3600)
    edit(group.invitations[name], lambda keys: keys["credentials"].update(authority=real[name]["authority"]))
    stranger = group.join(name, *brief)
    edit(group.invitations[other], lambda keys: keys.update(credentials=real[name]))
    impostor = group.join(other, *brief)
    stranger.fails("does not accept this invitation's certificate")
    impostor.fails("the hub did not answer")

    anonymous = ssl.create_default_context(cadata=real[name]["authority"])
    with anonymous.wrap_socket(socket.create_connection(("127.0.0.1", group.port)), server_hostname="127.0.0.1") as tls:
        tls.sendall(b"GET /f3 HTTP/1.1\r\nHost: hub\r\n\r\n")
        with suppress(ssl.SSLError, ConnectionError):
            assert tls.recv(100) == b""
    assert hub.popen.poll() is None
    assert "1 of 3" not in hub.output


def test_a_hub_that_changes_the_study_gets_nothing(consortium):
    group = consortium()
    edit(group.folder / "hub/hub.json", lambda keys: keys["plan"]["study"]["steps"][0].update(formula="~ tissue"))
    for process in [group.coordinate(), *group.join_all()]:
        process.fails("has another study")
    assert not any(released(group, name) for name in group.names)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda keys: keys["plan"].update(software="0.0.1+abc"), "made by fedomics 0.0.1.*the very same code"),
        (lambda keys: keys.update(expires="2020-01-01T00:00:00Z"), "expired on 2020-01-01"),
        (lambda keys: keys["credentials"].update(key="nonsense"), "is damaged"),
        (lambda keys: keys.update(name="stranger"), "is damaged"),
        (lambda keys: keys.update(policy={"public_data": True}), "is not an invitation"),
        (lambda keys: keys["plan"]["study"]["steps"][0].update(method="os.system"), "is not an invitation"),
        (lambda keys: keys["plan"]["study"].update(precision="exact"), "has not consented"),
        (lambda keys: keys["plan"]["sites"].pop(), "min_sites = 3"),
        (lambda keys: keys.pop("plan"), "is not an invitation"),
    ],
)
def test_an_invitation_is_checked_before_anything_is_asked_or_sent(consortium, change, message):
    group = consortium()
    name = group.names[0]
    edit(group.invitations[name], change)
    with pytest.raises(fedomics.FedomicsError, match=message):
        fedomics.join(group.invitations[name], group.site(name), group.out(name))


@pytest.mark.parametrize(
    ("host", "sites", "message"),
    [
        ("https://hub.example", "abc", "not a host name"),
        ("10.0.0.256", "abc", "not a host name"),
        ("0.0.0.0", "abc", "no site can reach"),
        ("hub.example:443", "abc", "not a host name"),
        ("hub.example", "aAb", "appears twice"),
        ("hub.example", ["a,b,c"], "Separate names with spaces"),
        ("hub.example", ["a", "../b"], "names a file"),
        ("hub.example", ["a", "compensator"], "reserved"),
    ],
)
def test_invite_refuses_bad_names_and_writes_nothing(consortium, host, sites, message):
    group = consortium()
    with pytest.raises(fedomics.FedomicsError, match=message):
        fedomics.invite(group.study, host, 443, sites, group.folder / "new")
    assert not (group.folder / "new").exists()


def test_invitations_are_never_overwritten_and_become_private_again(consortium):
    group = consortium()
    with pytest.raises(fedomics.FedomicsError, match="exists already"):
        group.invite()
    path = group.invitations[group.names[0]]
    path.chmod(0o644)
    Invitation.open(path, "")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_port_in_use_is_named(consortium):
    group = consortium()
    with socket.create_server(("127.0.0.1", group.port)), pytest.raises(fedomics.FedomicsError, match="already in use"):
        fedomics.coordinate(group.folder / "hub", group.out("hub"))


def test_a_pushed_job_finds_nothing_to_run_it(consortium):
    group = consortium()
    hub, sites = (
        group.coordinate(fault="pushed_job"),
        [group.join(name, fault="list_receivers") for name in group.names],
    )
    for process in [hub, *sites]:
        process.succeeds()
    group.assert_same_as_simulated()
    assert "a site answered" not in hub.output
    assert "receivers: 1, cells: 0" in sites[0].output


def test_one_folder_cannot_stand_for_two_sites(consortium):
    group = consortium()
    first, _, last = group.names
    for name in ("counts.tsv", "samples.tsv"):
        (group.site(last) / name).write_bytes((group.site(first) / name).read_bytes())
    hub, sites = group.coordinate(), group.join_all()
    hub.fails("a problem with its files")
    assert any("has the same data as this site" in site.output for site in sites if site.ends())


def test_a_hub_that_poses_as_the_other_sites_shows_in_the_codes(consortium):
    group = consortium()
    keyboards, terminals = zip(*(pty.openpty() for _ in group.names), strict=True)
    hub = group.coordinate(fault="posing")
    sites = [group.join(name, yes=False, stdin=terminal) for name, terminal in zip(group.names, terminals, strict=True)]
    for keyboard in keyboards:
        os.write(keyboard, b"yes\n")
    assert len({re.search(r"Safety code: (.*)", site.says("read out").output)[1] for site in sites}) == 3
    os.write(keyboards[0], b"no\n")
    sites[0].fails("the safety codes differ")
    hub.fails(f"{group.names[0]} did not accept")
    for site in sites[1:]:  # which nobody has answered
        site.fails(f"the run has ended: {group.names[0]} did not accept")
    assert not any(released(group, name) for name in group.names)


def test_a_hub_that_poses_as_pinned_sites_is_refused_even_with_yes(consortium):
    group = consortium()
    name, *peers = group.names
    pins = [f'{peer} = "{Home(group.site(peer)).identity().public}"\n' for peer in peers]
    (group.site(name) / "site.toml").write_text(f"[peers]\n{pins[0]}")
    group.join(name).fails(f"[peers] lacks '{peers[1]}'")

    (group.site(name) / "site.toml").write_text("[peers]\n" + "".join(pins))
    group.coordinate(fault="posing")
    group.join_all()[0].fails("is not the one under [peers]")
    assert not released(group, name)


@pytest.mark.parametrize("fault", ["replayed", "out_of_order", "truncated", "unknown_release", "garbage", "oversized"])
def test_a_bad_frame_from_a_site_ends_the_run_with_its_name(consortium, fault):
    group = consortium()
    name = group.names[1]
    hub, others = group.coordinate(), group.join_all(but=name)
    group.join(name, fault=fault)
    for process in [hub, *others]:
        process.fails(f"{name} sent a")
    assert not (group.folder / "out").exists()


@pytest.mark.parametrize("fault", ["replayed", "oversized"])
def test_a_bad_frame_from_the_hub_is_refused(consortium, fault):
    group = consortium()
    group.coordinate(fault=fault)
    assert any("the hub sent a" in site.output for site in group.join_all() if site.ends() == 1)
    assert not (group.folder / "out").exists()


@pytest.mark.parametrize("trouble", ["none", "policy", "crash"])
def test_ids_local_levels_paths_and_tracebacks_never_reach_the_hub(consortium, trouble):
    group = consortium(helpers.study("~ patient + tissue" if trouble == "none" else "~ site + age + tissue"))
    name = group.names[0]
    samples = helpers.fixture("samples")
    for site in group.names:
        for file in group.site(site).iterdir():
            text = file.read_text()
            for label in {*samples.index, *samples["patient"]}:
                text = re.sub(rf"\b{label}\b", f"secret_{label}", text)
            file.write_text(text)
    if trouble == "policy":
        sheet = helpers.sites()[name].samples.rename(index="secret_{}".format)
        sheet.assign(age=[1e6, *sheet["age"][1:]]).to_csv(group.site(name) / "samples.tsv", sep="\t")

    hub, others = group.coordinate(fault="record"), group.join_all(but=name)
    site = group.join(name, fault="crash" if trouble == "crash" else None)
    if trouble == "none":
        hub.succeeds()
    else:
        hub.fails(f"{name} {'refused the study under its policy' if trouble == 'policy' else 'failed'}")
        site.says("secret_")
    seen = [path.read_bytes() for path in (*group.folder.glob("*.packets"), *group.out("hub").rglob("*.*"))]
    seen += [process.output.encode() for process in (hub, *others) if process.ends() is not None]
    assert len(seen) >= 6
    assert not any(b"secret_" in data or b"Traceback" in data or bytes(group.site(name)) in data for data in seen)


def test_a_fault_in_the_study_is_told_to_all(consortium):
    group = consortium(helpers.study("~ patient + age + tissue"))
    for name, site in helpers.sites().items():
        site.samples.assign(age=50).to_csv(group.site(name) / "samples.tsv", sep="\t")
    for process in [group.coordinate(), *group.join_all()]:
        process.fails("is not of full rank")
