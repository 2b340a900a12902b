"""Whole nuclei and whole cells. Strokes teach colour, and three small networks know about shape."""
