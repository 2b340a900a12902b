"""From painted strokes to a model, and from an image to its cells, after Meurie et al."""
