"""`covey embed`, and the pictures of maps."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform

import covey
from covey.cli import main
from covey.plot import canvas
from samples import blobs

PENGUINS = str(Path(__file__).parent.parent / "docs" / "penguins.csv")


@pytest.mark.parametrize("method", ["spe", "PCA", "mds", "sammon", "isomap", "nlpca"])
def test_every_method_adds_coordinates_that_tell_the_species_apart(method, tmp_path, capsys):
    out, picture = tmp_path / "map.csv", tmp_path / "map.png"
    flags = ["--response", "species", "--exclude", "year,island,sex", "--json"]
    assert (
        main(
            ["embed", PENGUINS, "--method", method, "-o", str(out), "--plot", str(picture), *flags]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["rows"] == 344
    table = pl.read_csv(out)
    assert table.columns[-2:] == ["dim1", "dim2"]
    assert table["dim1"].is_null().arg_true().to_list() == [3, 271]  # nothing was measured
    table = table.drop_nulls("dim1")
    nearest = covey.neighbors(table["dim1", "dim2"], 1).indices[:, 0]
    assert (table["species"] == table["species"][nearest]).mean() > 0.8
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_matrix_of_distances_with_a_taken_name(tmp_path, capsys):
    x = blobs(12, 2)
    table = pl.DataFrame(squareform(pdist(x))).insert_column(
        0, pl.Series("dim1", list("abcdefghijkl"))
    )
    table.write_csv(path := tmp_path / "distances.csv")
    flags = ["--method", "mds", "--metric", "precomputed", "--id", "dim1"]
    assert main(["embed", str(path), *flags, "-o", str(tmp_path / "map.csv")]) == 0
    assert "dim1_2" in capsys.readouterr().err
    assert_allclose(pdist(pl.read_csv(tmp_path / "map.csv")["dim1_2", "dim2"]), pdist(x))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--method", "pca", "--metric", "gower"], "takes no --metric"),
        (["--method", "isomap", "--cutoff", "2"], "takes no --cutoff"),
        (["-n", "0"], "n_components"),
        (["--plot", "map.doc"], "cannot draw"),
    ],
)
def test_senseless_flags_are_refused(flags, cause, capsys):
    assert main(["embed", PENGUINS, *flags]) == 1
    assert cause in capsys.readouterr().err


def test_classes_are_named_as_plain_text(tmp_path):
    labels = ["$x_1$", "_b", None] * 80
    ax = covey.plot.embedding(blobs(), labels, ax=canvas.offscreen())
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$x_1\$", " _b", "unknown"]
    canvas.save(ax, tmp_path / "map.svg")


def test_many_rows_become_pixels_in_their_clusters_colours():
    x = np.random.default_rng(0).random((30_000, 2))
    ax = covey.plot.embedding(x, np.uint8(np.where(x[:, 0] < 0.5, 3, 1)), ax=canvas.offscreen())
    pixels = ax.images[0].get_array()[:, :50]
    assert not ax.collections
    assert np.allclose(pixels[pixels[..., 3] > 0][:, :3], canvas.colours(3)[:3])


def test_values_get_a_colour_bar_and_one_dimension_is_enough():
    ax = covey.plot.embedding(covey.SPE(1).fit(blobs()), blobs()[:, 0], ax=canvas.offscreen())
    assert len(ax.figure.axes) == 2


def test_pca_shows_its_loadings():
    frame = pl.DataFrame(blobs(), schema=list("abcd"), orient="row")
    for x in (None, frame):
        ax = covey.plot.embedding(covey.PCA(2).fit(frame), x=x, ax=canvas.offscreen())
        assert {text.get_text().strip() for text in ax.texts} >= set("abcd")
        assert "of variance" in ax.get_xlabel()


def test_the_shepard_diagram_uses_the_models_metric():
    x = blobs(30)
    sammon = covey.Sammon(metric="manhattan").fit(x)
    points = covey.plot.shepard(x, sammon, ax=canvas.offscreen()).collections[0].get_offsets()
    expected = np.column_stack([pdist(x, "cityblock"), pdist(sammon.embedding_)])
    assert_allclose(np.sort(points, axis=0), np.sort(expected, axis=0))


def test_the_curve_of_dimensions():
    found = covey.intrinsic_dimension(blobs(), method="pca")
    curve, ring = covey.plot.dimension(found, ax=canvas.offscreen()).lines
    assert_allclose(curve.get_ydata(), found.curve)
    assert list(ring.get_xdata()) == [found.dimension]
