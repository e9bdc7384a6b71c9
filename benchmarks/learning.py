"""Time pca, kmeans and random-forest with masked sites beside pooled scikit-learn.

    python benchmarks/learning.py [STEP...] [--features N] [--samples N] [--repeats N] [--cpu]

From tables in memory to tables in memory, at five sites. scikit-learn does the same job on one pooled array: it scales
the features for pca and kmeans, and grows a forest for each fold and one on all samples, on every core.
Prints Markdown.
"""

import argparse
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import StandardScaler
from timing import seconds

import fedomics

STEPS = {
    "pca": {"method": "pca", "components": 10},
    "kmeans": {"method": "kmeans", "k": 4},
    "forest-split": {"method": "random-forest", "target": "condition", "validation": "split"},
    "forest-sites": {"method": "random-forest", "target": "condition", "validation": "leave-one-site-out"},
}
SHARES = [0.4, 0.25, 0.2, 0.1, 0.05]


def simulate(samples: int, features: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, labels and sites: four subtypes, twenty other factors, and a label that is hard to learn."""
    random = np.random.default_rng(7)
    subtype, label = random.integers(4, size=samples), random.random(samples) < 0.5
    values = random.normal(20, 1, (samples, features)) + random.normal(0, 0.3, (4, features))[subtype]
    values += random.normal(size=(samples, 20)) @ (
        random.normal(size=(20, features)) * np.linspace(0.2, 0.05, 20)[:, None]
    )
    values[label, : features // 100] += 0.4
    return values, label, random.choice(len(SHARES), samples, p=SHARES)


def pooled(name: str, values: np.ndarray, label: np.ndarray, site: np.ndarray) -> None:
    if name == "pca":
        PCA(10, random_state=0).fit_transform(StandardScaler().fit_transform(values))
    elif name == "kmeans":
        KMeans(4, n_init=10, random_state=0).fit(StandardScaler().fit_transform(values))
    else:
        folds = [np.arange(len(label)) % 10 < 3] if name == "forest-split" else [site == s for s in np.unique(site)]
        for held in folds:
            RandomForestClassifier(n_jobs=-1, random_state=0).fit(values[~held], label[~held]).predict_proba(
                values[held]
            )
        RandomForestClassifier(n_jobs=-1, random_state=0).fit(values, label)


def as_sites(values: np.ndarray, label: np.ndarray, site: np.ndarray) -> dict[str, fedomics.Site]:
    features, sites = [f"g{number}" for number in range(values.shape[1])], {}
    for own in np.unique(site):
        ids = [f"s{number}" for number in np.flatnonzero(site == own)]
        sheet = pd.DataFrame({"condition": np.where(label[site == own], "case", "control")}, ids)
        sites[f"site{own}"] = fedomics.Site(
            intensities=pd.DataFrame(values[site == own].T, features, ids), samples=sheet
        )
    return sites


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=list(STEPS))
    parser.add_argument("--features", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="CPU time of all threads, for a machine that is not idle")
    arguments = parser.parse_args()
    data = simulate(arguments.samples, arguments.features)
    sites = as_sites(*data)
    print("| Step | Rounds | MB per site | Seconds | scikit-learn | Ours over theirs |")
    print("|---" * 6 + "|")
    for name in arguments.steps:
        study = {
            "name": name,
            "variables": {"condition": ["control", "case"]},
            "steps": [{"name": name, **STEPS[name]}],
        }
        run = fedomics.simulate(study, sites).run  # also loads the kernels
        rivals = [lambda study=study: fedomics.simulate(study, sites), lambda name=name: pooled(name, *data)]
        if arguments.cpu:
            ours, theirs = (median(cpu_seconds(rival) for _ in range(arguments.repeats)) for rival in rivals)
        else:
            ours, theirs = seconds(rivals, arguments.repeats)
        sent = max(run["bytes_sent"].values()) / 1e6
        print(
            f"| {name} | {run['rounds']} | {sent:.0f} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
