"""The program that every party runs."""

import gc
import weakref

import helpers
import pytest

import fedomics
from fedomics.methods import log2
from fedomics.methods.linear import limma


def test_values_that_no_later_step_reads_are_let_go(monkeypatch):
    logs, alive, take_logs, test = [], [], log2.run, limma.run

    def note(*arguments):
        outcome = take_logs(*arguments)
        logs.append(weakref.ref(outcome.cohort))
        return outcome

    def look(step, study, cohort, sites):
        outcome = test(step, study, cohort, sites)  # by its end, every party is past the correction
        gc.collect()
        alive.extend(reference() is not None for reference in logs)
        return outcome

    monkeypatch.setattr(log2, "run", note)
    monkeypatch.setattr(limma, "run", look)
    study = helpers.steps(
        {"method": "log2"},
        {"method": "remove-batch-effect", "keep": "~ tissue"},
        {"method": "limma", "formula": "~ tissue", "tests": {"t": helpers.TUMOUR}},
    )
    fedomics.simulate(study, helpers.intensity_sites(values=2 ** helpers.fixture("intensities")))
    assert alive
    assert not any(alive)


def test_a_feature_id_cannot_hold_the_character_that_separates_ids():
    counts = helpers.fixture("counts")
    sites = helpers.sites(counts=counts.rename(index={counts.index[3]: "a\0b"}))
    with pytest.raises(fedomics.InputError, match="NUL character"):
        fedomics.simulate(helpers.study(), sites)
