"""A site's earlier studies, in real runs."""

import subprocess

import helpers
import tomli_w

from fedomics.report.ledger import find_ledgers


def run(group, study, hub, **keys):
    group.study.write_text(tomli_w.dumps(study))
    group.invite(hub)
    return [group.start("coordinate", hub, "--out", group.out("hub")), *(group.join(n, **keys) for n in group.names)]


def test_a_repeat_is_free_one_sample_less_is_refused_and_another_formula_needs_a_person(consortium):
    group = consortium()
    name = group.names[0]
    for hub, title in [("first", "pilot"), ("second", "the same again")]:
        for process in run(group, helpers.study(top={"name": title}), hub):
            process.succeeds()

    sample = helpers.sites()[name].samples.index[3]
    (group.site(name) / "site.toml").write_text(f'exclude = ["{sample}"]')
    group.invite("third").join(name).fails(f"only in '{sample}'")
    checked = group.start("check", group.study, group.site(name))
    assert checked.ends() == 1
    assert f"only in '{sample}'" in checked.output
    (group.site(name) / "site.toml").unlink()

    group.study.write_text(tomli_w.dumps(helpers.study("~ site + tissue")))
    refused = group.invite("fourth").join(name)
    refused.fails("which --yes does not give")
    assert "other steps, formulas or offsets" in refused.output
    assert "With this study it is about" in " ".join(refused.output.split())
    hub, *sites = run(group, helpers.study("~ site + tissue"), "fifth", yes=False, stdin=subprocess.PIPE)
    for site in sites:
        site.popen.stdin.write(b"yes\nyes\n")
        site.popen.stdin.close()
    for process in (hub, *sites):
        process.succeeds()

    summary = group.start("ledger", group.site(name))
    summary.succeeds()
    assert summary.output.count("The chain of hashes is whole") == len(find_ledgers(group.site(name))) == 5
    assert summary.output.count("Nothing was released") == 2


def test_two_studies_that_wait_at_once_see_each_other(consortium):
    group = consortium()
    name = group.names[0]
    group.join(name).says("waiting for the hub")
    (group.site(name) / "site.toml").write_text(f'exclude = ["{helpers.sites()[name].samples.index[0]}"]')
    group.invite("second").join(name).fails("subtracting the two")
