"""Synthetic pictures and strokes, made from a seed. Nothing is downloaded."""
