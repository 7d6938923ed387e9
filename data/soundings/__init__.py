"""Readers for sounding files."""
