"""Backward optimisation."""
