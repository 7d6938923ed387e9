"""Samples and public archives."""
