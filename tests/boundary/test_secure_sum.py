"""What is on the wire in a whole run."""

from concurrent.futures import ThreadPoolExecutor

import helpers
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fedomics
from fedomics.boundary import ring, roster, wire
from fedomics.boundary.masking import Masks
from fedomics.transport import memory


def tapped_run(monkeypatch, masking):
    """The result, and the frames that each party sent to the hub, in the order of their names."""
    sent = []

    def connect(*arguments, connect=memory.connect):
        hub_end, party_end = connect(*arguments)
        frames, send = [], party_end.send
        party_end.send = lambda frame: (frames.append(frame), send(frame))
        sent.append(frames)
        return hub_end, party_end

    with monkeypatch.context() as patch:
        patch.setattr(memory, "connect", connect)
        return fedomics.simulate(helpers.study(top={"masking": masking}), helpers.sites()), sent


def payloads(frames):
    return [np.frombuffer(frame[wire.HEADER_BYTES :], np.uint8) for frame in frames if frame[1] == wire.Kind.MASKED]


def looks_random(payload):
    """Every byte position is uniform, and so are differences between neighbours. Errs once in 10^8."""
    words = payload[: len(payload) // 8 * 8].view("<u8")
    for values in (words, np.diff(words)):
        for column in values.view(np.uint8).reshape(-1, 8).T:
            if stats.chisquare(np.bincount(column >> 4, minlength=16)).pvalue < 1e-12:
                return False
    return len(np.unique(words)) == len(words)


@pytest.mark.parametrize("masking", ["pairwise", "compensator"])
def test_no_single_sites_frame_can_be_told_from_random_bytes(monkeypatch, masking):
    result, sent = tapped_run(monkeypatch, masking)
    assert len(sent) == (4 if masking == "compensator" else 3)
    for frames in sent:
        assert {frame[1] for frame in frames} == {wire.Kind.HELLO, wire.Kind.MASKED}
        assert all(len(frame) <= wire.HEADER_BYTES + wire.FRAME_BYTES for frame in frames)
        large = [words for words in payloads(frames) if len(words) >= 1200]
        assert len(large) > 30
        assert all(map(looks_random, large))
        assert looks_random(np.concatenate(payloads(frames)))  # so no mask is used twice
    assert [sum(map(len, frames)) for frames in sent[:3]] == list(result.run["bytes_sent"].values())

    streams = [np.concatenate(payloads(frames)) for frames in sent]
    streams = [stream.view("<u4") for stream in streams]
    assert all(looks_random((sum(streams) - stream).view(np.uint8)) for stream in streams)
    assert not looks_random(sum(streams).view(np.uint8))


def test_that_check_fails_without_masks(monkeypatch):
    monkeypatch.setattr(Masks, "apply", lambda self, integers: None)
    _, sent = tapped_run(monkeypatch, "pairwise")
    assert not any(looks_random(words) for words in payloads(sent[0]) if len(words) >= 1200)


def test_masks_are_fresh_in_each_run_and_change_no_digit(monkeypatch):
    runs = [tapped_run(monkeypatch, masking) for masking in ("pairwise", "pairwise", "compensator")]
    first, second = (np.concatenate(payloads(sent[0])) for _, sent in runs[:2])
    assert looks_random(first - second)
    for result, _ in runs[1:]:
        pd.testing.assert_frame_equal(helpers.everything(result), helpers.everything(runs[0][0]), check_exact=True)


def test_the_ledger_accounts_for_every_masked_byte(monkeypatch):
    result, sent = tapped_run(monkeypatch, "pairwise")
    for site, frames in zip(result.sites.values(), sent, strict=True):
        recorded = sum(entry.values * entry.bits // 8 for entry in site.ledger.entries)
        assert recorded == sum(words.nbytes for words in payloads(frames))
        assert site.ledger.entries[-1].round == result.run["rounds"] - 1


@pytest.mark.parametrize("masking", ["pairwise", "compensator"])
def test_small_frames_change_no_digit(monkeypatch, masking):
    study = helpers.steps({"method": "remove-batch-effect", "batch": "site", "keep": "~ tissue"}, masking=masking)
    want = fedomics.simulate(study, helpers.intensity_sites())
    monkeypatch.setattr(memory.MemoryLink, "frame_bytes", 1000)  # no whole number of cipher blocks or long integers
    got = fedomics.simulate(study, helpers.intensity_sites())
    tables = (helpers.pooled_table(result, "remove-batch-effect") for result in (got, want))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_masks_still_cancel_and_never_repeat_when_the_nonce_moves_on(monkeypatch):
    want, _ = tapped_run(monkeypatch, "pairwise")
    monkeypatch.setattr("fedomics.boundary.masking._BYTES_PER_NONCE", 4096)
    got, sent = tapped_run(monkeypatch, "pairwise")
    pd.testing.assert_frame_equal(helpers.everything(got), helpers.everything(want), check_exact=True)
    assert looks_random(np.concatenate(payloads(sent[0])))


@pytest.mark.parametrize("frame_bytes", [wire.FRAME_BYTES, wire.FEWEST_FRAME_BYTES])
def test_parties_that_were_told_different_frame_sizes_share_no_mask(frame_bytes):
    """A frame's size decides which word of which value a mask covers."""
    terms, links = roster.Terms("study", False, False), {name: memory.connect(name) for name in "ab"}
    links["b"][1].frame_bytes = frame_bytes
    with ThreadPoolExecutor(2) as threads:
        joined = [threads.submit(roster.join, ends[1], name, terms, 5, roster.Trust()) for name, ends in links.items()]
        roster.gather({name: ends[0] for name, ends in links.items()}, terms)
    total = ring.zeros(128, 4)
    for member in joined:
        member.result().masks.apply(total)
    assert total.any() == (frame_bytes != wire.FRAME_BYTES)
