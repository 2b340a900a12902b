"""How good a result is, and which settings are better."""
