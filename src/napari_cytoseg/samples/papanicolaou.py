"""The sample: a drawn Papanicolaou smear with its truth and a few strokes."""

from dataclasses import dataclass

import numpy as np

from napari_cytoseg.samples.smear import DrawnField
from napari_cytoseg.samples.squamous import SquamousSlide
from napari_cytoseg.samples.strokes import simulate_strokes

SHAPE = (574, 752)
PIXEL_SIZE = 0.8


@dataclass(frozen=True)
class Sample(DrawnField):
    strokes: np.ndarray
    pixel_size: float = PIXEL_SIZE


def papanicolaou_field(seed: int = 0) -> Sample:
    """A 752×574 field of about 100 cells. Nuclei and cells carry the same numbers."""
    field = SquamousSlide().draw(np.random.default_rng(seed), SHAPE)
    return Sample(
        **vars(field), strokes=simulate_strokes(field.truth, 9, seed=seed, length=60, image=field.image)
    )
