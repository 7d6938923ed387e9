"""Composites, and the checks of Adebayo et al. (2018) on them."""
