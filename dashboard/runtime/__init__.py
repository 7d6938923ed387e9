"""Running work off the event loop, and bringing its results back to a tab."""
