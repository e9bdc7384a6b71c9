"""What a page of the manual calls the reader's own folders, made from the demo's sites."""

import numpy as np
import pandas as pd
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding


def _sites(demo, name):
    """Each site's new folder, counts, intensities and sheet."""
    for number, site in enumerate(sorted(demo.glob("sites/*"))):
        counts, samples = (pd.read_csv(site / f"{t}.tsv", sep="\t", index_col=0) for t in ("counts", "samples"))
        random, some = np.random.default_rng(number), counts.head(400)
        intensities = (1000 * some * random.lognormal(0, 0.1, some.shape)).where(some > 0)
        (folder := demo / name / site.name).mkdir(parents=True)
        samples.to_csv(folder / "samples.tsv", sep="\t")
        yield folder, counts, intensities, samples


def labs(demo):
    for folder, _, intensities, _ in _sites(demo, "labs"):
        intensities.fillna(0).to_csv(folder / "intensities.tsv", sep="\t")


def both(demo):
    for folder, counts, intensities, _ in _sites(demo, "both"):
        counts.to_csv(folder / "rna.counts.tsv", sep="\t")
        intensities.to_csv(folder / "protein.intensities.tsv", sep="\t")


def prepared(demo):
    for folder, _, intensities, _ in _sites(demo, "prepared"):
        np.log2(intensities).to_csv(folder / "data.tsv", sep="\t")
        keys = {"data_filename": "data.tsv", "expression_file_flag": True, "index_col": "feature"}
        keys |= {"design_filename": "samples.tsv", "covariates": ["condition"]}
        (folder / "config.yml").write_text(yaml.safe_dump({"flimmaBatchCorrection": keys}))


def clinic(demo):
    """Every line of the page's site.toml is needed to read it."""
    counts, samples = (
        pd.read_csv(demo / f"sites/harbour/{t}.tsv", sep="\t", index_col=0) for t in ("counts", "samples")
    )
    ids = pd.Index([f"S{number}" for number in range(1, len(samples) + 1)], name="Probe")
    sheet = samples.set_axis(ids).rename(columns={"age": "Alter"}).replace({"healthy": "gesund", "disease": "krank"})
    (demo / "clinic").mkdir()
    counts.set_axis(["X1_L001", *ids[1:]], axis=1).to_csv(demo / "clinic/export.csv.gz")
    sheet.assign(Alter=sheet["Alter"].mask(ids == "S17")).to_excel(demo / "clinic/study.xlsx", sheet_name="Patients")


def flare_client(demo):
    """`approve` reads only the client's name. tests/network/test_job.py runs a whole system."""
    key, name, day = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=harbour"), pd.Timestamp(2025, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day).sign(key, None)
    for part in ("startup", "local"):
        (demo / "flare/harbour" / part).mkdir(parents=True)
    (demo / "flare/harbour/startup/client.crt").write_bytes(certificate.public_bytes(Encoding.PEM))


STAND_INS = {"labs/*": labs, "both/*": both, "prepared/*": prepared, "clinic": clinic, "flare/harbour": flare_client}
