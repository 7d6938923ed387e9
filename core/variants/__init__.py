"""The variant approach of Tesch, Kollet and Garcke (2021)."""
