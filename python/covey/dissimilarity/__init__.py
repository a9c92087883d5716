"""How unlike rows are. Every method that takes `metric=` starts with `measure`."""

from covey.dissimilarity.gower import Gower
from covey.dissimilarity.intake import METRICS, Anchors, Dissimilarity, MetricLike, measure

__all__ = ["METRICS", "Anchors", "Dissimilarity", "Gower", "MetricLike", "measure"]
