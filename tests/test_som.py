import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covey
from covey.plot import canvas
from samples import bills, blobs, squared_distances

TOPOLOGIES = pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])


def places(shape, topology):
    rows, columns = np.indices(shape).reshape(2, -1)
    if topology == "rectangular":
        return np.c_[columns, rows]
    return np.c_[columns + rows % 2 / 2, rows * 0.75**0.5]


@TOPOLOGIES
@pytest.mark.parametrize(("shape", "width"), [((4, 7), 3), ((5, 2), 30), ((1, 6), 1)])
def test_training_and_errors_are_the_naive_ones(shape, width, topology, simd_level):
    x, grid = blobs(400, width, spread=2), places(shape, topology)
    start = centres = x[: len(grid)]
    for sigma in np.geomspace(3, 1.9, 4):
        bells = np.exp(-squared_distances(grid, grid) / (2 * sigma**2))
        shares = bells[:, squared_distances(x, centres).argmin(axis=1)]
        centres = shares @ x / shares.sum(axis=1, keepdims=True)
    options = {"topology": topology, "init": start, "sigma": (3, 1.9), "max_iter": 4}
    model = covey.SelfOrganizingMap(shape, **options).fit(x)
    assert_allclose(model.cluster_centers_, centres, atol=1e-10)

    distances, apart = squared_distances(x, centres) ** 0.5, squared_distances(grid, grid)
    touching = (apart > 0) & (apart < 2.1)
    best, second = distances.argsort(axis=1)[:, :2].T
    assert_array_equal(model.labels_, best)
    assert_array_equal(model.hits_.ravel(), np.bincount(best, minlength=len(grid)))
    assert_allclose(model.quantization_error_, distances.min(axis=1).mean())
    assert_allclose(model.topographic_error_, 1 - touching[best, second].mean(), atol=1e-12)
    heights = (squared_distances(centres, centres) ** 0.5).mean(axis=1, where=touching)
    assert_allclose(model.u_matrix_, heights.reshape(shape))


def test_without_a_neighbourhood_the_steps_are_those_of_r():
    x = bills()
    # class::batchSOM(x, somgrid(3, 2), rep(0, 5), x[seq(1, 301, 60), ])$codes
    lengths = [39.995588, 43.596875, 36.354545, 46.017204, 55.027273, 50.308333]
    depths = [18.302941, 18.8625, 17.909091, 14.924731, 18.145455, 17.331944]
    model = covey.SelfOrganizingMap((2, 3), init=x[:301:60], sigma=(0.1, 0.1), max_iter=5).fit(x)
    assert_allclose(model.cluster_centers_.T, [lengths, depths], atol=1e-6)


@TOPOLOGIES
def test_a_map_of_a_sheet_is_untwisted_and_nearly_as_tight_as_k_means(topology):
    x = np.random.default_rng(0).random((5000, 2)) * [3, 2]
    model = covey.SelfOrganizingMap((6, 9), topology=topology).fit(x)
    assert model.topographic_error_ < 0.05
    assert model.inertia_ < 1.1 * covey.KMeans(54).fit(x).inertia_


@pytest.mark.parametrize("x", [[[1.0, 2.0]], [[0.0], [0.0]], [[0.0, 1.0], [5.0, 1.0]]])
@pytest.mark.parametrize("shape", [(1, 1), (30, 20)])
def test_fewer_rows_than_units_make_no_nan(x, shape):
    model = covey.SelfOrganizingMap(shape).fit(x)
    assert np.isfinite(model.u_matrix_).all()
    assert model.hits_.sum() == len(x)


@pytest.mark.parametrize(
    "options",
    [
        {"shape": 5},
        {"shape": (0, 3)},
        {"shape": (10**4, 10**4)},
        {"sigma": (1, 0)},
        {"topology": "torus"},
        {"init": [[0] * 4]},
    ],
    ids=str,
)
def test_bad_arguments_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        covey.SelfOrganizingMap(**options).fit(blobs())


@TOPOLOGIES
def test_plots_colour_each_unit(topology, tmp_path):
    frame = pl.DataFrame(blobs(), schema=["$a_{$", "b", "c", "d"], orient="row")
    model = covey.SelfOrganizingMap((3, 5), topology=topology).fit(frame)
    for options, values in [
        ({}, model.u_matrix_),
        ({"kind": "hits"}, model.hits_),
        ({"column": "$a_{$"}, model.cluster_centers_[:, 0]),
    ]:
        ax = canvas.offscreen()
        assert covey.plot.som(model, ax=ax, **options) is ax
        assert_array_equal(ax.collections[0].get_array(), values.ravel())
    canvas.save(ax, tmp_path / "map.png")
    with pytest.raises(ValueError, match="column="):
        covey.plot.som(model, "component")
