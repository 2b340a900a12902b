"""The Review dock: how good a result is, where it is wrong, and which settings are better."""
