"""Hierarchical clustering: trees, the functions that build them, and their estimators."""
