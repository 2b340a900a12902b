"""A set of cells: its outlines, labels, measurements and drawing."""
