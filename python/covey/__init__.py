"""Clustering and dimensionality reduction for batch jobs on tables."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covey import metrics as metrics
    from covey import plot as plot
    from covey._core import __version__ as __version__
    from covey.dissimilarity.gower import Gower as Gower
    from covey.dissimilarity.matrices import cdist as cdist
    from covey.dissimilarity.matrices import pdist as pdist
    from covey.dissimilarity.neighbours import neighbors as neighbors
    from covey.embed.autoencoder import NonlinearPCA as NonlinearPCA
    from covey.embed.classical import ClassicalMDS as ClassicalMDS
    from covey.embed.dimension import intrinsic_dimension as intrinsic_dimension
    from covey.embed.isomap import Isomap as Isomap
    from covey.embed.pca import PCA as PCA
    from covey.embed.proximity import SPE as SPE
    from covey.embed.proximity import Sammon as Sammon
    from covey.estimator import ConvergenceWarning as ConvergenceWarning
    from covey.estimator import NotFittedError as NotFittedError
    from covey.hierarchy.building import diana as diana
    from covey.hierarchy.building import linkage as linkage
    from covey.hierarchy.estimators import AgglomerativeClustering as AgglomerativeClustering
    from covey.hierarchy.estimators import DivisiveClustering as DivisiveClustering
    from covey.hierarchy.tree import Tree as Tree
    from covey.job.clustering import Clustering as Clustering
    from covey.job.fitting import cluster as cluster
    from covey.job.outliers.finding import outliers as outliers
    from covey.job.validation.result import Validation as Validation
    from covey.job.validation.validating import validate as validate
    from covey.partition.bisecting import BisectingKMeans as BisectingKMeans
    from covey.partition.competitive import CompetitiveLearning as CompetitiveLearning
    from covey.partition.fuzzy import FuzzyCMeans as FuzzyCMeans
    from covey.partition.genetic import GeneticKMeans as GeneticKMeans
    from covey.partition.kmeans import KMeans as KMeans
    from covey.partition.medoids import KMedoids as KMedoids
    from covey.partition.mixture import GaussianMixture as GaussianMixture
    from covey.partition.prototypes import KModes as KModes
    from covey.partition.prototypes import KPrototypes as KPrototypes
    from covey.partition.som import SelfOrganizingMap as SelfOrganizingMap
    from covey.partition.threshold import ThresholdKMeans as ThresholdKMeans
    from covey.scaler import Scaler as Scaler
    from covey.settings import config as config
    from covey.storage import load as load
    from covey.supervised.local import LocalClassifier as LocalClassifier
    from covey.supervised.local import LocalRegressor as LocalRegressor
    from covey.supervised.naming import ClusterClassifier as ClusterClassifier
    from covey.supervised.regions import GeneticClusterRegressor as GeneticClusterRegressor
    from covey.supervised.selection import GeneticFeatureSelector as GeneticFeatureSelector
    from covey.supervised.selection import StepwiseRegression as StepwiseRegression
    from covey.table.reading import read as read

# Each public name and its module. They load on first use, which keeps `import covey` quick.
_HOMES = {
    "AgglomerativeClustering": "hierarchy.estimators",
    "BisectingKMeans": "partition.bisecting",
    "ClassicalMDS": "embed.classical",
    "ClusterClassifier": "supervised.naming",
    "Clustering": "job.clustering",
    "CompetitiveLearning": "partition.competitive",
    "ConvergenceWarning": "estimator",
    "DivisiveClustering": "hierarchy.estimators",
    "GeneticClusterRegressor": "supervised.regions",
    "GeneticFeatureSelector": "supervised.selection",
    "FuzzyCMeans": "partition.fuzzy",
    "GaussianMixture": "partition.mixture",
    "GeneticKMeans": "partition.genetic",
    "Gower": "dissimilarity.gower",
    "Isomap": "embed.isomap",
    "KMeans": "partition.kmeans",
    "KMedoids": "partition.medoids",
    "KModes": "partition.prototypes",
    "KPrototypes": "partition.prototypes",
    "NonlinearPCA": "embed.autoencoder",
    "LocalClassifier": "supervised.local",
    "LocalRegressor": "supervised.local",
    "NotFittedError": "estimator",
    "PCA": "embed.pca",
    "SPE": "embed.proximity",
    "Sammon": "embed.proximity",
    "Scaler": "scaler",
    "StepwiseRegression": "supervised.selection",
    "SelfOrganizingMap": "partition.som",
    "ThresholdKMeans": "partition.threshold",
    "Tree": "hierarchy.tree",
    "Validation": "job.validation.result",
    "__version__": "_core",
    "cdist": "dissimilarity.matrices",
    "cluster": "job.fitting",
    "config": "settings",
    "diana": "hierarchy.building",
    "intrinsic_dimension": "embed.dimension",
    "linkage": "hierarchy.building",
    "load": "storage",
    "metrics": "metrics",
    "neighbors": "dissimilarity.neighbours",
    "outliers": "job.outliers.finding",
    "pdist": "dissimilarity.matrices",
    "plot": "plot",
    "read": "table.reading",
    "validate": "job.validation.validating",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'covey' has no attribute {name!r}")
        module = import_module(f"covey.{_HOMES[name]}")
        globals()[name] = module if _HOMES[name] == name else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
