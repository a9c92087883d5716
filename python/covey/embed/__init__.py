"""Estimators that map rows to a few dimensions."""
