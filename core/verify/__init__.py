"""The skill of models and of reviewers."""
