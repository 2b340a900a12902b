"""Work on many images, and on very large ones."""
