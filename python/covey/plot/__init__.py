"""Pictures of results. Each function takes `ax=`, draws on it and returns it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from covey.plot.clusterings import candidates as candidates
    from covey.plot.clusterings import clusters as clusters
    from covey.plot.clusterings import convergence as convergence
    from covey.plot.clusterings import profile as profile
    from covey.plot.maps import dimension as dimension
    from covey.plot.maps import embedding as embedding
    from covey.plot.maps import shepard as shepard
    from covey.plot.pairs import dissimilarity as dissimilarity
    from covey.plot.pairs import silhouette as silhouette
    from covey.plot.predictions import confusion as confusion
    from covey.plot.predictions import rec as rec
    from covey.plot.predictions import roc as roc
    from covey.plot.predictions import sensitivity as sensitivity
    from covey.plot.ranking import cluster_ranking as cluster_ranking
    from covey.plot.tables import correlation as correlation
    from covey.plot.tables import outliers as outliers
    from covey.plot.trees import dendrogram as dendrogram
    from covey.plot.units import som as som

# Each function and its module, which loads on first use. A module must not share a function's
# name, because importing it would put the module in the function's place.
_HOMES: dict[str, str] = {
    "candidates": "clusterings",
    "cluster_ranking": "ranking",
    "clusters": "clusterings",
    "confusion": "predictions",
    "convergence": "clusterings",
    "correlation": "tables",
    "dendrogram": "trees",
    "dimension": "maps",
    "dissimilarity": "pairs",
    "embedding": "maps",
    "outliers": "tables",
    "profile": "clusterings",
    "rec": "predictions",
    "roc": "predictions",
    "sensitivity": "predictions",
    "shepard": "maps",
    "silhouette": "pairs",
    "som": "units",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'covey.plot' has no attribute {name!r}")
        return getattr(import_module(f"covey.plot.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
