"""Estimators that learn from a known class or value."""
