"""Fitting the network of McGovern, Lagerquist and Gagne (2020) to a labelled store."""
