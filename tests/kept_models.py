"""A model of each kind. `python tests/kept_models.py` saves them, for later releases to open."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import covey
from covey.job.methods import METHODS
from covey.storage import FORMAT_VERSION

FOLDER = Path(__file__).with_name("models")

# The kept answers are for these rows, so these lines must not change.
PENGUINS = pl.read_csv(Path(__file__).parent.parent / "docs" / "penguins.csv", null_values="NA")
MIXED = PENGUINS.drop_nulls().gather_every(6).with_columns(seen=pl.date("year", 11, 1))
NUMBERS = MIXED.select((pl.col("^.*_(mm|g)$") / pl.col("^.*_(mm|g)$").std()).round(3))

GOWER = covey.Gower(ordinal=["year"], ratio=["body_mass_g"], weights={"sex": 2})
ON_NUMBERS = [
    covey.KMeans(3),
    covey.GeneticKMeans(3, max_generations=3),
    covey.BisectingKMeans(3),
    covey.ThresholdKMeans(2.0),
    covey.FuzzyCMeans(3),
    covey.GaussianMixture(3),
    covey.CompetitiveLearning(3),
    covey.SelfOrganizingMap((2, 3)),
    covey.AgglomerativeClustering(3),
    covey.DivisiveClustering(3),
    covey.PCA(2),
    covey.NonlinearPCA(2, hidden=4, tol=0.05),
    covey.ClassicalMDS(),
    covey.Isomap(n_neighbors=25),
    covey.SPE(cutoff=None),
    covey.Scaler("whiten"),
    covey.StepwiseRegression(),
    covey.GeneticFeatureSelector(2),
    covey.ClusterClassifier(covey.KMeans(3)),
    covey.LocalClassifier(5),
    covey.LocalRegressor(20),
    covey.GeneticClusterRegressor(2, max_generations=3),
]
ON_MIXED = [
    covey.KModes(3),
    covey.KPrototypes(3),
    covey.KMedoids(3, metric=GOWER),
    covey.Sammon(metric="gower"),
]


def fit(model, table):
    classes = MIXED["species"]
    return model.fit(table, classes if "Classifier" in type(model).__name__ else classes.rank())


def job(method):
    return covey.cluster(MIXED, 3, response="species", ordinal=["year"], method=method)


# One method for each estimator, as the estimator decides what the file holds.
_METHODS = {method.estimator: name for name, method in reversed(METHODS.items())}.values()
KINDS = {
    **{type(model).__name__: (partial(fit, model, NUMBERS), NUMBERS) for model in ON_NUMBERS},
    **{type(model).__name__: (partial(fit, model, MIXED), MIXED) for model in ON_MIXED},
    "Tree": (partial(covey.linkage, MIXED), MIXED),
    "job": (partial(covey.cluster, MIXED, response="body_mass_g"), MIXED),
    **{f"job-{method}": (partial(job, method), MIXED) for method in _METHODS},
}
"""By name: what makes the model, and the table that it is asked about."""


def answers(model, table):
    """What a user would see of `model`, as flat lists."""
    rows = table.gather_every(7)
    found = {}
    for name in ("predict", "predict_proba", "transform"):
        if hasattr(model, name):
            found[name] = getattr(model, name)(rows)
    if hasattr(model, "tree_") or isinstance(model, covey.Tree):
        found["cut"] = getattr(model, "tree_", model).cut(n_clusters=3)
    if isinstance(model, covey.Clustering):
        found["label"] = model.label(rows).select("cluster", "distance")
        found["sizes"] = model.profile()["size"]
    return {name: np.asarray(value).ravel().tolist() for name, value in found.items()}


def keep():
    """Save the kinds that this format version lacks. Files already kept stay as they are."""
    folder = FOLDER / f"v{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (make, table) in KINDS.items():
        if not (path := folder / f"{name}.covey").exists():
            (model := make()).save(path)
            path.with_suffix(".json").write_text(json.dumps(answers(model, table)) + "\n")


if __name__ == "__main__":
    keep()
