"""Many images with their strokes, corrections and truth: the Qt-free state that the docks show."""
