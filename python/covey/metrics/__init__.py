"""Scores of clusterings, maps and predictions."""

from covey.metrics.clusters import dispersion
from covey.metrics.maps import stress, trustworthiness
from covey.metrics.predictions import Confusion, confusion, rec_curve, roc_curve
from covey.metrics.quality import (
    adjusted_rand_score,
    calinski_harabasz_score,
    davies_bouldin_score,
    silhouette_samples,
    silhouette_score,
)

__all__ = [
    "Confusion",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "confusion",
    "davies_bouldin_score",
    "dispersion",
    "rec_curve",
    "roc_curve",
    "silhouette_samples",
    "silhouette_score",
    "stress",
    "trustworthiness",
]
