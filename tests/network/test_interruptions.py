"""Cut connections, killed processes and people who leave."""

import json
import signal
import subprocess

import helpers
import psutil
import pytest
from consortium import free_port, tables
from relay import Relay

from fedomics.boundary import wire
from fedomics.transport.packets import Piece, unpack

BRIEF = ("--grace-minutes", 0.05)


def masked_frames(path):
    """What one party sent to a hub that recorded it, by attempt and offset."""
    data, frames = memoryview(path.read_bytes()), {}
    while data:
        size = int.from_bytes(data[:4])
        packet, data = unpack(bytes(data[4 : 4 + size])), data[4 + size :]
        if isinstance(packet, Piece) and packet.frame[1] == wire.Kind.MASKED:
            assert frames.setdefault(packet[:2], packet.frame) == packet.frame, "one place, two contents"
    return frames


def assert_no_mask_twice(group, attempts):
    """Each attempt sends the same sums, so a mask used twice would show as the same bytes."""
    recordings = list(group.folder.glob("party-*.packets"))
    assert len(recordings) == len(group.invitations)
    for recording in recordings:
        frames = masked_frames(recording)
        assert len({attempt for attempt, _ in frames}) == attempts
        starts = [frame[wire.HEADER_BYTES :][:8] for frame in frames.values()]
        assert len(set(starts)) == len(starts)


def test_connections_that_are_cut_again_and_again_resume(consortium):
    group = consortium()
    behind = free_port()
    with Relay(group.port, behind, cut_every=200_000) as relay:
        for process in [group.coordinate("--listen", behind, fault="record"), *group.join_all()]:
            process.succeeds()
    assert relay.cuts >= 3
    group.assert_same_as_simulated()
    assert_no_mask_twice(group, attempts=1)


@pytest.mark.parametrize("victim", ["site", "compensator", "hub"])
def test_a_killed_party_starts_again_to_the_same_result_with_new_masks(consortium, victim):
    group = consortium(helpers.study(top={"masking": "compensator" if victim == "compensator" else "pairwise"}))
    name = {"site": group.names[0], "compensator": "compensator", "hub": None}[victim]

    def start(fault):
        return group.join(name, fault=fault) if name else group.coordinate(fault=f"record,{fault}")

    others = [*group.join_all(but=name), *([group.coordinate(fault="record")] if name else [])]
    start("stall").says("stalled").kill()
    assert not (group.folder / "out").exists()
    (group.folder / "go").touch()
    for process in [start("stall"), *others]:
        process.succeeds()
    group.assert_same_as_simulated()
    assert_no_mask_twice(group, attempts=2)
    ledger = (group.out(group.names[0]) / "sites" / group.names[0] / "ledger.jsonl").read_text().splitlines()
    assert {json.loads(line)["attempt"] for line in ledger[1:]} == {1, 2}


def test_a_site_killed_at_the_very_end_still_gets_its_results(consortium):
    group = consortium()
    late = group.names[0]
    others = [group.coordinate(), *group.join_all(but=late)]
    group.join(late, fault="stall_before_writing").says("stalled").kill()
    for process in [group.join(late), *others]:
        process.succeeds()
    assert tables(group.out(late)).items() <= group.simulated().items()
    assert f"sites/{late}/lrt/libraries.tsv" in tables(group.out(late))


def test_a_site_cannot_come_back_with_other_samples_or_as_somebody_else(consortium):
    group = consortium()
    name = group.names[0]
    hub, others = group.coordinate(), group.join_all(but=name)
    group.join(name, fault="stall").says("stalled").kill()

    sample = helpers.sites()[name].samples.index[0]
    (group.site(name) / "site.toml").write_text(f'exclude = ["{sample}"]')
    group.join(name).fails("data have changed")

    (group.site(name) / ".fedomics").rename(group.folder / "lost")
    group.join(name)
    hub.fails("did not accept the other members' identities")
    assert any("identity or min_group has changed" in process.output for process in others if process.ends())
    assert not (group.folder / "out").exists()


def test_a_site_that_stays_away_ends_the_run_for_all_with_its_name(consortium):
    group = consortium()
    gone = group.names[1]
    others = [group.coordinate(*BRIEF), *group.join_all(but=gone)]
    group.join(gone, fault="stall").says("stalled").kill()
    for process in others:
        process.fails(f"{gone} stayed away for 3 seconds")
    assert not (group.folder / "out").exists()


def test_a_site_that_never_comes_is_named(consortium):
    group = consortium()
    sites = [site.says("waiting for the hub") for site in group.join_all(but=group.names[2])]
    for process in [group.coordinate("--wait-hours", 8 / 3600), *sites]:
        process.fails(f"{group.names[2]} did not join within 8 seconds")


def test_sites_give_up_on_a_hub_that_stays_away(consortium):
    group = consortium()
    sites = group.join_all(*BRIEF)
    group.coordinate(fault="stall").says("stalled").kill()
    for site in sites:
        site.fails("the hub did not answer for 3 seconds")


def test_ctrl_c_leaves_no_process_and_no_partial_results(consortium):
    group = consortium()
    name = group.names[0]
    hub, others = group.coordinate(), group.join_all(but=name)
    site = group.join(name, fault="stall").says("stalled")
    assert [psutil.Process(process.popen.pid).children() for process in (hub, site)] == [[], []]

    site.popen.send_signal(signal.SIGINT)
    assert site.ends() == 130
    others[0].says(f"for {name} to come back")
    hub.popen.send_signal(signal.SIGINT)
    assert hub.ends() == 130
    for other in others:
        other.fails("the coordinator stopped it")
    assert not (group.folder / "out").exists()


def test_a_site_that_declines_ends_the_run_and_sends_nothing(consortium):
    group = consortium()
    name = group.names[0]
    others = [group.coordinate(fault="record"), *group.join_all(but=name)]
    others[0].says(f"waiting for {name} to join")
    group.join(name, yes=False).fails("nobody answered")

    site = group.join(name, yes=False, stdin=subprocess.PIPE)
    site.popen.communicate(b"no\n")
    site.fails("The hub knows")
    for process in others:
        process.fails(f"{name} declined the study")
    assert not any(masked_frames(path) for path in group.folder.glob("*.packets"))


def test_one_invitation_serves_one_process(consortium):
    group = consortium()
    name, other, _ = group.names
    group.coordinate()
    first = group.join(name).says("1 of 3 here")
    group.join(name).fails("another process is taking part")
    second = group.start("join", group.invitations[name], group.site(other), "--out", "elsewhere", "--yes")
    first.fails("has taken this one's place")
    assert second.popen.poll() is None
