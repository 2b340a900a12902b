"""From a working grid that is twice as fine as the image back to the image's own pixels."""

from typing import NamedTuple, Self

import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS

# Blur makes a tiny object look wider than it is, so a pixel that is only half inside is left out.
_QUARTERS_INSIDE = 3


def _quarters(plane: np.ndarray) -> list[np.ndarray]:
    return [plane[y::2, x::2] for y in (0, 1) for x in (0, 1)]


class Halving(NamedTuple):
    """One quarter speaks for each pixel, so that its class, nucleus and cell always agree."""

    chosen: np.ndarray

    @classmethod
    def of(cls, classes: np.ndarray) -> Self:
        quarters = np.stack(_quarters(classes))
        inside = [
            (quarters >= value).sum(0, dtype=np.uint8) >= _QUARTERS_INSIDE for value in (CYTOPLASM, NUCLEUS)
        ]
        return cls((quarters == np.uint8(BACKGROUND) + inside[0] + inside[1]).argmax(0).astype(np.uint8))

    def __call__(self, plane: np.ndarray) -> np.ndarray:
        return np.choose(self.chosen if plane.ndim == 2 else self.chosen[..., None], _quarters(plane))
