"""Every public name, called once as the manual shows it.

It needs no extra, so the release workflow runs it on each wheel.
"""

import inspect
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import covey
from covey import metrics
from covey.cli import COMMANDS, main

PENGUINS = Path(__file__).parent.parent / "docs" / "penguins.csv"
TABLE = covey.read(PENGUINS).drop_nulls()
X = covey.Scaler("standard").fit_transform(TABLE.select("^.*_(mm|g)$"))
SPECIES, MASS = TABLE["species"], TABLE["body_mass_g"]

CENTRES = "cluster_centers_ labels_ predict"
FITS = [
    (covey.KMeans(3, n_init="auto", max_iter=50, tol=0, metric="cosine"), "inertia_ partial_fit"),
    (
        covey.GeneticKMeans(
            3, init=X[:3], population_size=4, max_generations=5, mutation_rate=0.5, time_limit=9
        ),
        f"{CENTRES} inertia_ history_ partial_fit transform score",
    ),
    (covey.BisectingKMeans(3), f"{CENTRES} tree_"),
    (covey.ThresholdKMeans(2.0), f"{CENTRES} n_clusters_"),
    (covey.KMedoids(3, metric="manhattan", n_init=2), f"{CENTRES} medoid_indices_ inertia_"),
    (covey.KModes(3, n_init=2), f"{CENTRES} inertia_"),
    (covey.KPrototypes(3, gamma=1.0, n_init=2), f"{CENTRES} inertia_"),
    (covey.FuzzyCMeans(3, fuzziness=2), f"{CENTRES} predict_proba partition_coefficient_"),
    (covey.GaussianMixture(3), "means_ bic aic score_samples sample"),
    (covey.CompetitiveLearning(3), f"{CENTRES} partial_fit"),
    (
        covey.SelfOrganizingMap(shape=(3, 4), topology="hexagonal", max_iter=5),
        f"{CENTRES} u_matrix_ quantization_error_ topographic_error_",
    ),
    (covey.AgglomerativeClustering(None, linkage="average", distance_threshold=2), "labels_ tree_"),
    (covey.DivisiveClustering(3, metric="manhattan"), "labels_ tree_"),
    (covey.PCA(2), "components_ inverse_transform"),
    (covey.NonlinearPCA(2, hidden=4, tol=0.05), "transform inverse_transform"),
    (covey.ClassicalMDS(2, metric="manhattan"), "embedding_ stress_ transform"),
    (covey.Sammon(2, metric="manhattan"), "embedding_ stress_ transform"),
    (covey.Isomap(n_neighbors=130, n_components=2), "embedding_ residual_variance_ transform"),
    (covey.SPE(2, cutoff=None, metric="manhattan"), "embedding_ stress_ transform"),
    (covey.Scaler("whiten"), "transform inverse_transform"),
    (
        covey.StepwiseRegression(direction="both", p_enter=0.05, p_remove=0.1, max_features=2),
        "steps_ coef_ intercept_ get_support",
    ),
    (covey.GeneticFeatureSelector(2), "get_support transform"),
    (covey.ClusterClassifier(covey.KMeans(3), rule="majority"), "predict predict_proba"),
    (covey.LocalClassifier(5), "predict predict_proba"),
    (covey.GeneticClusterRegressor(2, max_generations=5), "predict score"),
    (covey.LocalRegressor(20), "predict score"),
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    shutil.copy(PENGUINS, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def groups():
    return covey.cluster(PENGUINS, response="species", exclude=["year"])


@pytest.mark.parametrize(("model", "members"), FITS, ids=[type(m).__name__ for m, _ in FITS])
def test_estimator(model, members):
    model.fit(X, SPECIES if "Classifier" in type(model).__name__ else MASS).save("model.covey")
    loaded = covey.load("model.covey")
    assert [name for name in members.split() if not hasattr(loaded, name)] == []
    for name in {"predict", "transform"} & set(dir(model)):
        np.testing.assert_array_equal(getattr(loaded, name)(X[:9]), getattr(model, name)(X[:9]))


def test_distances_and_trees():
    gower = covey.Gower(ordinal=["year"], ratio=["body_mass_g"], asymmetric=[], weights={"sex": 2})
    assert covey.pdist(TABLE[:5], gower).shape == (10,)
    assert covey.cdist(X[:2], X[:3], "minkowski", p=3).shape == (2, 3)
    found = covey.neighbors(X, 2, query=X[:4], metric="cityblock")
    assert found.indices.shape == found.distances.shape == (4, 2)
    for tree in covey.linkage(X, method="auto", metric="auto"), covey.diana(X, metric="chebyshev"):
        assert np.asarray(tree).shape == (len(X) - 1, 4)
        assert tree.cut(n_clusters=3).max() == 2 and tree.cut(height=1e9).max() == 0
        assert sorted(tree.leaves()) == list(range(len(X)))
        assert tree.cophenetic_correlation(X) > 0.5 and "Gentoo" in tree.to_newick(SPECIES)


def test_metrics():
    labels, flat = covey.KMeans(3).fit_predict(X), covey.PCA(2).fit_transform(X)
    assert metrics.dispersion(X, labels) > metrics.dispersion(X, labels, squared=False)
    score = metrics.silhouette_score(X, labels)
    assert metrics.silhouette_samples(X, labels).mean() == pytest.approx(score)
    assert metrics.calinski_harabasz_score(X, labels) > 1 > metrics.davies_bouldin_score(X, labels)
    assert metrics.adjusted_rand_score(SPECIES, labels) > 0.5
    assert metrics.stress(X, flat) < 0.5 < metrics.trustworthiness(X, flat)
    assert metrics.confusion(SPECIES, SPECIES).matrix.trace() == len(X)
    assert metrics.roc_curve(SPECIES == "Gentoo", MASS).auc > 0.9
    for method in "pca", "mds", "isomap", "spe":
        found = covey.intrinsic_dimension(flat[:100], method=method, max_components=2)
        assert 1 <= found.dimension <= len(found.curve) <= 2


def test_the_job(groups):
    assert groups.labels.dtype == pl.Int32 and groups.labels.max() == groups.n_clusters - 1
    assert groups.columns.columns == ["name", "role", "note"]
    assert {"k", "dispersion", "silhouette", "stability", "chosen"} <= {*groups.candidates.columns}
    assert groups.strength in ("strong", "moderate", "weak") and groups.strength in str(groups)
    assert groups.profile().height == groups.n_clusters
    groups.save("groups.covey")
    model = covey.load("groups.covey")
    labelled = model.label(TABLE.lazy()).collect()
    assert labelled.columns == [*TABLE.columns, "cluster", "distance"]
    assert TABLE.lazy().with_columns(model.expr()).collect()["cluster"].equals(labelled["cluster"])
    assert model.check(TABLE).columns == ["column", "problem", "rows"]
    assert model.refit(TABLE, memory=0.5).n_clusters == groups.n_clusters
    groups.report("groups.html")
    assert "Gentoo" in Path("groups.html").read_text(encoding="utf-8")
    found = covey.outliers(TABLE, method="auto", exclude=["year"], response="species")
    assert found.columns == ["score", "is_outlier", "column"]


@pytest.mark.parametrize("scheme", ["holdout", "kfold", "loo", "jackknife", "bootstrap"])
def test_validation(scheme):
    table = TABLE.gather_every(10)
    classes = covey.validate("local", table, "species", scheme=scheme, exclude=["year"])
    assert classes.scores.columns == ["metric", "value", "low", "high", "baseline"]
    assert {"accuracy", "balanced_accuracy", "auc"} <= set(classes.scores["metric"])
    assert {"class", "sensitivity", "specificity"} <= set(classes.per_class.columns)
    assert len(classes.predictions) == table.height and np.shape(classes.confusion) == (3, 3)


def test_plots(groups):
    classes = groups.calibrate(TABLE, "species")
    values = covey.validate(covey.StepwiseRegression(), TABLE, "body_mass_g")
    assert {"r2", "rmse"} <= set(values.scores["metric"]) and values.importance().height == 7
    flat = covey.PCA(2).fit_transform(X)
    shown = {
        **dict.fromkeys(("clusters", "silhouette", "candidates", "profile"), (groups,)),
        **dict.fromkeys(("confusion", "roc", "cluster_ranking"), (classes,)),
        **dict.fromkeys(("rec", "sensitivity"), (values,)),
        "convergence": (covey.GeneticKMeans(3).fit(X),),
        "correlation": (TABLE,),
        "dendrogram": (covey.linkage(X),),
        "dimension": (covey.intrinsic_dimension(X, method="pca"),),
        "dissimilarity": (X,),
        "embedding": (flat, SPECIES),
        "outliers": (covey.outliers(TABLE),),
        "shepard": (X, flat),
        "som": (covey.SelfOrganizingMap((3, 4)).fit(X),),
    }
    assert set(shown) == set(dir(covey.plot))
    for name, given in shown.items():
        ax = Figure().subplots()
        assert getattr(covey.plot, name)(*given, ax=ax) is ax and ax.has_data(), name


def test_commands(capfd):
    lines = [
        "cluster penguins.csv -k 3 --response species --exclude year --method kmeans --seed 1 "
        "--threads 2 --memory-limit 2GB -o out.xlsx --model m.covey --report report.html",
        "label m.covey penguins.csv -o out.parquet --strict",
        "refit m.covey out.xlsx --model new.covey",
        "calibrate m.covey penguins.csv --response species",
        "validate penguins.csv --response sex --method cluster",
        "tree penguins.csv --linkage ward --plot tree.png",
        "embed penguins.csv --method pca -o map.jsonl --plot map.png",
        "outliers penguins.csv -o scores.csv",
        "select penguins.csv --response body_mass_g --method stepwise",
    ]
    facts = {}
    for line in lines:
        assert main([*line.split(), "--json"]) == 0, capfd.readouterr().err
        facts[line.split()[0]] = json.loads(capfd.readouterr().out)
    assert set(facts) == set(COMMANDS)
    assert facts["cluster"]["n_clusters"] == len(facts["cluster"]["sizes"]) == 3
    assert facts["cluster"]["dispersion"] > 0


@pytest.mark.parametrize("command", ["cluster", "tree", "embed", "outliers"])
def test_standard_output_gets_the_table_once(command, capfd):
    assert main([command, "penguins.csv", "-o", "-"]) == 0
    assert len(capfd.readouterr().out.splitlines()) == 1 + 344


@pytest.mark.parametrize("module", [covey, metrics, covey.plot], ids=lambda it: it.__name__)
def test_signatures_can_be_inspected(module):
    """scikit-learn inspects them, which fails on a bare annotation that is imported lazily."""
    public = [getattr(module, name) for name in module.__all__]
    classes = [it for it in public if inspect.isclass(it)]
    members = [it for cls in classes for name, it in inspect.getmembers(cls) if name[0] != "_"]
    functions = list(filter(inspect.isfunction, public + members))
    assert functions
    for function in functions:
        assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    for name in [*sys.modules, "sklearn", "distributed"]:
        if name.partition(".")[0] in ("sklearn", "distributed"):
            monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "covey.job.validation.borrowed", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[models\]"'):
        covey.validate("svm", TABLE, "species")
    cluster = covey.config(dask="inproc://unused")
    with cluster, pytest.raises(ImportError, match=r'pip install "\.\[dask\]"'):
        covey.cluster(PENGUINS, 3)
