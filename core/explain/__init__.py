"""Methods that explain a forecast."""
