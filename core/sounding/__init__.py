"""The storm's environment: thermodynamics, profiles and indices."""
