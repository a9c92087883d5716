"""A table in several files, and fits that must not depend on where its rows are."""

import warnings

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import covey
from samples import blobs

X = blobs(20_000, 4, groups=5, spread=2.5) + np.array([0, 0, 0, 1e6])
X = X[X[:, 0].argsort()]  # so that each part lacks some clusters
FRAME = pl.DataFrame(X, schema=list("abcd"))
START = X[[10, 4000, 9000, 15_000, 19_000]]

SAME_START = {
    "lloyd": (covey.KMeans(5, init=START), ["cluster_centers_", "inertia_", "n_iter_", "labels_"]),
    "three steps": (covey.KMeans(5, init=START, max_iter=3), ["cluster_centers_", "inertia_"]),
    "refilled": (covey.KMeans(3, init=START[:3] * [[1], [9], [9]]), ["cluster_centers_"]),
    "fuzzy": (
        covey.FuzzyCMeans(5, init=START, max_iter=20),
        ["cluster_centers_", "objective_", "partition_coefficient_", "labels_"],
    ),
    **{
        f"em {kind}": (
            covey.GaussianMixture(5, covariance_type=kind, means_init=START, tol=1e-3),
            ["means_", "covariances_", "weights_", "lower_bound_", "labels_"],
        )
        for kind in ("full", "diag")
    },
    "map": (
        covey.SelfOrganizingMap((3, 4), max_iter=5),
        ["cluster_centers_", "hits_", "quantization_error_", "topographic_error_"],
    ),
    "pca": (covey.PCA(3), ["components_", "explained_variance_", "mean_", "noise_variance_"]),
    **{
        f"scaler {method}": (covey.Scaler(method), ["center_", "scale_"])
        for method in ("standard", "mean_absolute", "robust", "range")
    },
    "scaler whiten": (covey.Scaler("whiten"), ["whitening_"]),
}


def write_parts(frame, folder, count=7, suffix="parquet"):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(frame.iter_slices(-(-frame.height // count))):
        getattr(part, f"write_{suffix}")(folder / f"part-{number}.{suffix}")
    return folder


def assert_same_fit(name, table, settings, weights=None):
    model, attributes = SAME_START[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", covey.ConvergenceWarning)
        held = type(model)(**model.get_params()).fit(X, sample_weight=weights)
        with covey.config(**settings):
            parted = type(model)(**model.get_params()).fit(table, sample_weight=weights)
    assert "labels_" not in vars(parted)
    for attribute in attributes:
        expected = np.asarray(getattr(held, attribute), float)
        assert_allclose(getattr(parted, attribute), expected, 1e-8, 1e-8, err_msg=attribute)
