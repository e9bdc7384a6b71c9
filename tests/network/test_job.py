"""The same studies as jobs, in a FLARE system that already exists."""

import subprocess
import sys
import tomllib
from pathlib import Path

import helpers
from consortium import Consortium
from flare_system import FlareSystem, can_isolate, isolated

NAMES = ["lab_a", "lab_b", "lab_c", "lab_d", "lab_e"]


def test_jobs_on_a_stock_flare_server(tmp_path):
    helpers.real_study("melanoma/lrt")
    helpers.require(can_isolate(), "network namespaces")
    search = f"PYTHONPATH={':'.join(sys.path)}"
    done = subprocess.run(isolated("env", search, sys.executable, __file__, tmp_path), capture_output=True, timeout=900)
    assert done.returncode == 0, done.stderr.decode()[-4000:]


def prepared(folder, name, masking):
    study, sites = helpers.real_study(name)
    folder.mkdir()
    group = Consortium(folder, tomllib.loads(study.read_text()) | {"masking": masking}, sites)
    group.names = [group.site(old).rename(group.site(new)).name for old, new in zip(group.names, NAMES, strict=False)]
    group.start("job", "study.toml", "--sites", *group.names, "--out", "job").succeeds()
    return group


def approve(group, flare, parties):
    def start(name):
        site = [group.site(name), "--out", group.out(name)] if name in group.names else []
        return group.start("approve", "job/app/config/plan.json", *site, "--workspace", flare.kits / name, "--yes")

    for process in [start(name) for name in parties]:
        process.succeeds()


def main(folder):
    flare = FlareSystem(folder, [*NAMES, "compensator"])
    try:
        for name in ("melanoma/lrt", "ecoli/rbe"):
            for masking in ("pairwise", "compensator"):
                group = prepared(folder / f"{Path(name).name}-{masking}", name, masking)
                approve(group, flare, [*group.names, *["compensator"] * (masking == "compensator")])
                status, downloaded = flare.run(group.folder / "job")
                assert status == "FINISHED:COMPLETED"
                group.assert_same_as_simulated(hub=downloaded / "results")

        group = prepared(folder / "unapproved", "melanoma/lrt", "pairwise")
        approve(group, flare, group.names[1:])
        status, downloaded = flare.run(group.folder / "job")
        assert status != "FINISHED:COMPLETED"
        assert "lab_a declined the study" in (downloaded / "fedomics.log").read_text()
        assert not (group.folder / "out").exists()
    finally:
        flare.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
