"""What the job decides for the methods that it runs by name."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import covey
from covey.metrics import adjusted_rand_score
from covey.plot import canvas
from customers import customers
from samples import blobs

TABLE = customers()


def agreement(result, truth):
    return adjusted_rand_score(result.labels.to_numpy(), np.asarray(truth))


def test_a_mixture_picks_k_and_its_shape_by_bic(tmp_path):
    random = np.random.default_rng(0)
    shapes = [[[3, 0], [0, 0.2]], [[0.2, 0], [0, 3]], [[2, 2], [-0.2, 0.2]]]
    x = np.vstack([random.normal(size=(400, 2)) @ s + [4 * i, 0] for i, s in enumerate(shapes)])
    result = covey.cluster(x, method="mixture")
    assert (result.n_clusters, result.estimator.covariance_type) == (3, "full")
    assert result.candidates.sort("bic")["chosen"][0]
    assert "BIC" in str(result)
    result.report(tmp_path / "r.html")
    assert ">BIC</th>" in (tmp_path / "r.html").read_text()
    assert "a single one" in str(covey.cluster(x[:400], method="mixture"))


def test_a_mixture_gives_no_component_to_a_category_a_count_or_filled_gaps():
    random, truth = np.random.default_rng(0), np.arange(3000) % 2
    x = random.normal(size=(3000, 3)) + 7 * truth[:, None]
    x[random.random(3000) < 0.15, 0] = np.nan
    table = pl.DataFrame(x, schema=list("abc"), orient="row").with_columns(
        colour=random.choice(list("rgb"), 3000), children=random.integers(0, 4, 3000)
    )
    result = covey.cluster(table, method="mixture")
    assert result.n_clusters == 2
    assert agreement(result, truth) > 0.99


def test_a_mixture_of_categories_alone_leaves_no_cluster_empty():
    table = pl.DataFrame({"kind": list("aabbcc") * 9})
    assert covey.cluster(table, method="mixture").sizes == [18] * 3


@pytest.mark.parametrize("method", ["mixture", "fuzzy"])
def test_soft_methods_add_their_confidence(method):
    result = covey.cluster(TABLE, response="segment", method=method)
    assert agreement(result, TABLE["segment"]) > 0.95
    shares = result.estimator.predict_proba(result.preparation.matrix(TABLE))
    assert_array_equal(result.label(TABLE.lazy()).collect()["confidence"], shares.max(axis=1))


def test_fuzziness_falls_until_the_centres_stay_apart():
    x = blobs(1500, 60, groups=4, spread=0.4)
    result = covey.cluster(x, 4, method="fuzzy")
    assert result.estimator.fuzziness < 2
    assert result.dispersion < 1.01 * covey.cluster(x, 4).dispersion
    with pytest.warns(covey.ConvergenceWarning, match="fuzziness"):
        covey.cluster(x, 4, method="fuzzy", settings={"fuzziness": 2})


def test_modes_and_prototypes_take_categories_as_such():
    table = TABLE.drop("segment").with_columns(floor=np.arange(TABLE.height) % 3)
    words = table.select(pl.col(pl.String), "floor")
    modes = covey.cluster(words, 3, method="modes").estimator
    assert isinstance(modes, covey.KModes)
    assert pl.String in modes.cluster_centers_.dtypes
    for method in ("prototypes", "modes"):
        result = covey.cluster(table, 3, method=method)
        assert result.estimator.cluster_centers_.width == len(result.preparation.features)
        assert agreement(result, TABLE["segment"]) > 0.9
    with pytest.raises(ValueError, match="weights names 'floor'"):
        covey.cluster(words, 3, method="modes", weights={"floor": 2})


def test_a_map_keeps_the_order_of_its_grid():
    result = covey.cluster(TABLE, 12, response="segment", method="som")
    assert result.estimator.shape == (3, 4)
    assert result.sizes == result.estimator.hits_.ravel().tolist()
    plane = covey.plot.som(result, column="visits", ax=canvas.offscreen()).collections[0]
    position = result.preparation.names.index("visits")
    assert_array_equal(plane.get_array(), result.estimator.cluster_centers_[:, position])
    sparse = covey.cluster(blobs(40, 2), method="som", settings={"shape": (8, 8)})
    assert (sparse.n_clusters, min(sparse.sizes)) == (64, 0)
    assert sparse.profile().height == 64
    assert "64 clusters" in str(sparse)


def test_a_threshold_is_given_or_follows_from_k():
    x = blobs(500, 2)
    result = covey.cluster(x, method="threshold", settings={"threshold": 1.5}, scale=None)
    assert result.label(x)["distance"].max() <= 1.5
    assert covey.cluster(x, method="threshold").n_clusters == 3
    with pytest.raises(ValueError, match="give only one"):
        covey.cluster(x, 3, method="threshold", settings={"threshold": 1.5})


def test_the_cosine_labels_a_row_that_scaling_turns_to_zeros():
    x = np.array([[-2.0, 1], [-2, -1], [0, 0], [2, 1], [2, -1]])
    result = covey.cluster(x, 2, method="cosine")
    assert result.label(x)["cluster"].equals(result.labels)
    assert result.sizes == [3, 2]
