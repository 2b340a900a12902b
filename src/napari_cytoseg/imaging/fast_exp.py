"""An exponential that compiles to vector instructions, which the C library's does not."""

import numpy as np

from napari_cytoseg.core.threads import subkernel


@subkernel
def decay(x: np.float32) -> np.float32:
    """exp(-x) for x ≥ 0, within 2e-6: a short series for exp(x / 16), inverted and squared four times."""
    y = min(x, np.float32(64)) * np.float32(1 / 16)
    series = np.float32(1 / 24) + y * np.float32(1 / 120)
    series = np.float32(1) + y * (
        np.float32(1) + y * (np.float32(0.5) + y * (np.float32(1 / 6) + y * series))
    )
    value = np.float32(1) / series
    value *= value
    value *= value
    value *= value
    return value * value
