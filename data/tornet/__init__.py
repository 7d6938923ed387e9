"""TorNet, the benchmark of Veillette et al. (2025): its files, its catalogue, and their import."""
