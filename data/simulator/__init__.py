"""Simulated storms whose true drivers are known."""
