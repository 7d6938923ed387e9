"""The checks of Adebayo et al. (2018), and the Monte Carlo test."""
