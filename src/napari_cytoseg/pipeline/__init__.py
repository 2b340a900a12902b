"""The stages in order, and their cache."""
