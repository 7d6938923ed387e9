"""Presenting to other tabs."""
