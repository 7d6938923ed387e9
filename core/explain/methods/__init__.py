"""Signed attributions, on tensors of z-scores. Each takes an engine, and gives a map an input."""
