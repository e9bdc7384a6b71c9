"""One step on the pooled sites with edgePython or scikit-learn. peers.py gives the job and reads the two marks."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def read(path: str | Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", engine="pyarrow", index_col=0)


def design_of(formula: str, variables: dict[str, Any], sheet: pd.DataFrame) -> np.ndarray:
    columns = [np.ones((len(sheet), 1))]
    for term in formula.strip("~ ").split(" + "):
        kind, cells = variables.get(term), sheet[term]
        if isinstance(kind, list):
            cells = pd.Categorical(cells, kind)
        elif kind == "within-site":
            cells = sheet["site"] + cells.astype(str)
        columns.append(sheet[[term]] if kind == "number" else pd.get_dummies(cells, drop_first=True))
    return np.hstack(columns).astype(float)


def differential(method: str, values: pd.DataFrame, design: np.ndarray, offsets: pd.DataFrame | None) -> pd.DataFrame:
    import edgepython as edger

    kept = edger.filter_by_expr(edger.make_dgelist(values.to_numpy(float)), design=design)
    counts = edger.make_dgelist(values.to_numpy(float)[kept])
    if offsets is None:
        counts = edger.calc_norm_factors(counts)
    else:
        counts["offset"] = offsets.to_numpy()[kept]
    if method == "edger-lrt":
        tested = edger.glm_lrt(edger.glm_fit(edger.estimate_disp(counts, design=design), design=design))
    else:
        tested = edger.glm_ql_ftest(edger.glm_ql_fit(counts, design=design))
    return pd.DataFrame(edger.top_tags(tested, n=kept.sum(), sort_by="none")["table"]).set_axis(values.index[kept])


def learn(step: dict[str, Any], values: pd.DataFrame, sheet: pd.DataFrame) -> pd.DataFrame:
    from sklearn import cluster, decomposition, ensemble, preprocessing

    rows = values.to_numpy(float).T
    if step["method"] == "random-forest":
        labels, predicted = sheet[step["target"]].to_numpy(str), pd.Series("", sheet.index)
        for held in ((sheet["site"] == site).to_numpy() for site in sheet["site"].unique()):
            predicted[held] = (
                ensemble.RandomForestClassifier(n_jobs=-1).fit(rows[~held], labels[~held]).predict(rows[held])
            )
        ensemble.RandomForestClassifier(n_jobs=-1).fit(rows, labels)
        return predicted.to_frame()
    scaled = preprocessing.StandardScaler().fit_transform(rows)
    if step["method"] == "pca":
        return pd.DataFrame(decomposition.PCA(step["components"]).fit_transform(scaled), sheet.index)
    return pd.DataFrame(cluster.KMeans(step["k"], n_init=10).fit_predict(scaled), sheet.index)


def main(job: dict[str, Any]) -> None:
    def mark(name: str) -> None:
        with Path(job["marks"]).open("a") as file:
            print(name, time.time(), file=file)

    def pooled(kind: str) -> pd.DataFrame:
        return pd.concat([read(site[kind]) for site in sites], axis=1)[sheet.index]

    step, sites = job["step"], job["sites"]
    sheet = pd.concat([read(site["samples"]).assign(site=site["name"]) for site in sites])
    values, offsets = pooled("matrix"), pooled("offsets") if "offsets" in sites[0] else None

    # The analysis is timed warm, as ours is: libraries are imported and kernels loaded on a corner of the data.
    if "formula" in step:
        design = design_of(step["formula"], job["variables"], sheet)
        corner = values.iloc[:, :20].nlargest(100, values.columns[0])
        differential(step["method"], corner, np.vander(np.linspace(0, 1, 20), 3), None)
        mark("start")
        result = differential(step["method"], values, design, offsets)
    else:
        learn({"method": "pca", "components": 2}, values.iloc[:20], sheet)
        mark("start")
        result = learn(step, values, sheet)
    mark("end")
    result.to_csv(job["out"], sep="\t")


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
