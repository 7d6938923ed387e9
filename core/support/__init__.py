"""Errors, files and parallel work."""
