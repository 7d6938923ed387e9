"""The tornado network, its folder on disk and its forecasts."""
