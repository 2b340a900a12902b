"""Scores of one result, with truth and without."""
