"""Opening, saving and adding to storm stores."""
