"""Scores of clusterings, maps and predictions."""

from covey.metrics.clusters import dispersion

__all__ = ["dispersion"]
