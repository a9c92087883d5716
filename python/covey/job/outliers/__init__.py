"""Rows that do not belong."""
