"""Pixel classifiers behind one interface."""
