"""The Panel app: state, pages and plots."""
