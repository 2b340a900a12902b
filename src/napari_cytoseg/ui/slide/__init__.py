"""Whole slides in the viewer, and the Segment cells dock's panel for them."""
