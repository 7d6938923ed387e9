"""Soundings, tracks and labels."""
