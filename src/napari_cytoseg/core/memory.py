"""Reusing memory from one image to the next."""

from functools import cache

import numpy as np

_LARGEST_THAT_COUNTS = 31 << 20


@cache
def keep_freed_memory() -> None:
    """Linux's C library keeps at hand up to twice the largest block that was freed, and gives back the rest.

    Taking those pages again for every image was a sixth of the time to segment a small one.
    """
    np.empty(_LARGEST_THAT_COUNTS, np.uint8)
