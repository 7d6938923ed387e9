"""Fitting the tornado network to a labelled store."""
