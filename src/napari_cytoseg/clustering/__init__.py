"""Colour clustering with no strokes, after Schmid and Fischer."""
