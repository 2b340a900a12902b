"""How good a result is, with truth and without."""
