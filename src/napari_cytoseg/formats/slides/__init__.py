"""Whole slides, which are read and written a window at a time."""
