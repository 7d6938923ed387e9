"""Grids, controls and text, which know nothing of storms."""
