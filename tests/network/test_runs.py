"""Studies that go well."""

import json
import os
import pty
import re
import stat
import tomllib

import helpers
import numpy as np
import pandas as pd
import psutil
import pytest
from consortium import Consortium, free_port, tables
from relay import Relay

from fedomics.boundary.ledger import Ledger
from fedomics.boundary.wire import FEWEST_FRAME_BYTES
from fedomics.network.home import Home

CODE = re.compile(r"Safety code: ((?:\d{4} ?){6})")


def finish(*processes):
    for process in processes:
        process.succeeds()


@pytest.mark.parametrize("masking", ["pairwise", "compensator"])
@pytest.mark.parametrize("name", ["melanoma/lrt", "ecoli/rbe"])
def test_real_data_give_the_bytes_that_simulate_gives(consortium, name, masking):
    study, sites = helpers.real_study(name)
    group = consortium(tomllib.loads(study.read_text()) | {"masking": masking}, sites)
    finish(group.coordinate(), *group.join_all())
    group.assert_same_as_simulated()
    assert len({CODE.search(process.output)[1] for process in group.processes}) == 1


def test_every_party_takes_up_the_small_frames_of_a_large_run(consortium):
    group = consortium(helpers.study(top={"masking": "compensator"}))
    finish(group.coordinate(fault="small_frames,record"), *group.join_all())
    group.assert_same_as_simulated()
    recorded = [path.read_bytes() for path in group.folder.glob("*.packets")]
    assert len(recorded) == len(group.invitations)
    for packets in recorded:
        sizes, at = [], 0
        while at < len(packets):
            sizes.append(int.from_bytes(packets[at : at + 4]))
            at += 4 + sizes[-1]
        assert FEWEST_FRAME_BYTES < max(sizes) < FEWEST_FRAME_BYTES + 100


def test_correction_and_learning_run_unchanged(consortium):
    study, sites = helpers.real_study("serum/learn")
    group = consortium(tomllib.loads(study.read_text()) | {"masking": "compensator"}, sites)
    finish(group.coordinate(), *group.join_all())
    group.assert_same_as_simulated()
    models = {path.read_bytes() for path in group.folder.glob("[os]*/**/model.json")}
    assert len(models) == 1


def test_the_commands_from_invitation_to_results_with_sites_that_come_early_and_late(tmp_path):
    (tmp_path / "genes.tsv").write_text(
        "id\tsymbol\n" + "".join(f"{g}\ts{g}\n" for g in helpers.fixture("counts").index[::2])
    )
    group = Consortium(tmp_path, helpers.study(top={"features": {"annotation": "genes.tsv"}}))
    try:
        address = ["--host", "localhost", "--port", group.port]
        group.start("invite", "study.toml", *address, "--sites", *group.names, "--out", "hub").succeeds()
        group.invitations = {name: tmp_path / "hub" / f"{name}.invite" for name in group.names}
        assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "hub").iterdir()} == {0o600}
        first, second, third = group.names

        early = group.join(first).says("connection refused")
        hub = group.coordinate()
        middle = group.join(second)
        for process in (hub, early, middle):
            process.says(f"waiting for {third} to join (2 of 3 here)")
        listening = [
            [c.laddr for c in psutil.Process(p.popen.pid).net_connections("all") if c.status == "LISTEN"]
            for p in (hub, early)
        ]
        assert listening == [[("127.0.0.1", group.port)], []]
        finish(group.join(third), hub, early, middle)
    finally:
        group.close()

    group.assert_same_as_simulated()
    assert "symbol" in pd.read_csv(group.out(first) / "lrt/t.tsv", sep="\t")
    assert "What can leave this site" in early.output
    assert "step 1 of 1, lrt: " in early.output
    runs = [json.loads((group.out(name) / "run.json").read_text()) for name in ("hub", *group.names)]
    assert all(run == runs[0] for run in runs)
    (kept,) = group.site(first).glob(".fedomics/runs/*/ledger.jsonl")
    assert kept.read_text() == (group.out(first) / "sites" / first / "ledger.jsonl").read_text()
    assert Ledger.read(kept).entries == Ledger.read(tmp_path / "simulated/sites" / first / "ledger.jsonl").entries


def test_ten_sites_with_names_in_any_script(tmp_path):
    names = ["Zürich", "東京", "St Mary's", "server", "hub", *"abcde"]
    for name, site in helpers.sites(np.resize(names, len(helpers.fixture("samples")))).items():
        (tmp_path / "data" / name).mkdir(parents=True)
        site.counts.to_csv(tmp_path / "data" / name / "counts.tsv", sep="\t")
        site.samples.to_csv(tmp_path / "data" / name / "samples.tsv", sep="\t")
    group = Consortium(tmp_path, helpers.study("~ tissue"), sorted((tmp_path / "data").iterdir())).invite()
    try:
        finish(group.start("coordinate", "hub", "--out", "shared"), *group.join_all())
    finally:
        group.close()
    group.assert_same_as_simulated(hub=tmp_path / "shared")


def test_a_person_approves_and_compares_the_code_while_pinned_sites_need_not(consortium):
    group = consortium()
    asked, *others = group.names
    pins = "".join(f'{name} = "{Home(group.site(name)).identity().public}"\n' for name in group.names)
    for name in others:
        (group.site(name) / "site.toml").write_text(f"[peers]\n{pins}")
    assert group.start("identity", group.site(asked)).says("\n").output.strip() in pins

    keyboard, terminal = pty.openpty()
    hub, person, pinned = group.coordinate(), group.join(asked, yes=False, stdin=terminal), group.join_all(but=asked)
    person.says("Do you approve")
    os.write(keyboard, b"\nYes\ny\n")  # the stray y is no answer to the second question
    person.says("Do they all read out this code?")
    pinned[0].says(f"waiting for {asked} to compare the safety code")
    (ledger,) = group.site(asked).glob(".fedomics/runs/*/ledger.jsonl")
    assert len(ledger.read_text().splitlines()) == 1
    os.write(keyboard, b"y\n")
    finish(hub, person, *pinned)
    assert not any("not compared" in process.output for process in group.processes)


def test_a_site_behind_a_web_proxy(consortium):
    group = consortium(host="hub.example")
    proxy = free_port()
    with Relay(proxy, group.port, proxy=True) as relay:
        hub = group.coordinate("--listen", f"127.0.0.1:{group.port}")
        finish(hub, *(group.join(name, HTTPS_PROXY=f"http://me:secret@127.0.0.1:{proxy}") for name in group.names))
    assert relay.requests[0].startswith(f"CONNECT hub.example:{group.port} ")
    assert "Proxy-Authorization: Basic" in relay.requests[0]
    assert not any("secret" in process.output for process in group.processes)


def test_a_site_whose_arithmetic_differs_in_the_last_bit(consortium):
    group = consortium(helpers.study(top={"precision": "exact"}))
    for name in group.names:
        (group.site(name) / "site.toml").write_text("[policy]\nallow_exact = true\n")
    odd = group.names[1]
    finish(group.coordinate(), group.join(odd, fault="last_bit", OPENBLAS_CORETYPE="Nehalem"), *group.join_all(but=odd))
    assert all(tables(group.out(name) / "lrt") == tables(group.out("hub") / "lrt") for name in group.names)
    group.simulated()
    got, want = (
        pd.read_csv(out / "lrt/t.tsv", sep="\t", index_col=0) for out in (group.out(odd), group.folder / "simulated")
    )
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-7)
