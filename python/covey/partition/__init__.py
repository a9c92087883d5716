"""Estimators that split rows into clusters."""
