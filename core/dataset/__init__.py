"""The storm dataset: its schema, its fields and its case sets."""
