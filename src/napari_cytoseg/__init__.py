"""Segment stained cells from a few painted strokes."""

import lazy_loader

# The names are in __init__.pyi, where editors see their types. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
