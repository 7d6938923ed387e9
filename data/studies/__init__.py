"""Study files: reading them, and the examples that ship in this folder."""
