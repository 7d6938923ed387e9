"""Bokeh figures that are built once and then have their data replaced."""
