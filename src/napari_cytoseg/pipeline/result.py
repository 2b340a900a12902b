"""What segmenting an image gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.imaging.markers import number_markers
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.scaling import enlarge, enlarge_labels
from napari_cytoseg.pipeline.decisions import Decisions
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.pipeline.measuring import measure_cells
from napari_cytoseg.pipeline.objects import Objects
from napari_cytoseg.pipeline.survey import Survey
from napari_cytoseg.threads import in_bands, once

if TYPE_CHECKING:
    import pandas as pd

_BAND = 96


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Each output has the image's height and width, and is made when first asked for."""

    image: np.ndarray
    strokes: np.ndarray | None
    pixel_size: float | None
    survey: Survey
    taught: tuple[int, ...]
    """The classes that the model knows."""
    _space: str
    _field: Field
    _decisions: Decisions
    _objects: Objects

    @property
    def _factor(self) -> int:
        return self._field.grid.factor

    @property
    def nucleus_radius(self) -> float:
        """Of a typical nucleus, in this image's pixels."""
        return self._field.grid.radius * self._factor

    def _enlarged(self, small: np.ndarray) -> np.ndarray:
        if self._factor == 1:
            return small.copy()  # which the cache may hold
        return np.ascontiguousarray(enlarge(small, self._factor, self.image.shape))

    def _obeying(self, classes: np.ndarray) -> np.ndarray:
        return classes if self.strokes is None else np.where(self.strokes > 0, self.strokes, classes)

    def _numbered(self, labels: np.ndarray, least: int) -> np.ndarray:
        factor, classes, out = self._factor, self._classes, np.empty(self.image.shape[:2], np.int32)
        in_bands(
            lambda a, b: enlarge_labels(labels, factor, classes, least, a, out[a:b]), len(out), _BAND * factor
        )
        return out

    @once
    def _classes(self) -> np.ndarray:
        small, factor = self._objects.classes, self._factor
        if factor == 1:
            return self._obeying(small)
        classes = np.empty(self.image.shape[:2], np.uint8)

        def smoothly(start: int, stop: int) -> None:
            first, rows = max(start - 1, 0), classes[start * factor : stop * factor]
            odds = self._decisions.odds.rows(first, stop + 1).agreeing_with(small[first : stop + 1])
            skipped = (start - first) * factor
            rows[:] = Odds(*(enlarge(plane, factor, classes.shape) for plane in odds)).classes()[
                skipped : skipped + len(rows)
            ]

        in_bands(smoothly, len(small), _BAND)
        return self._obeying(classes)

    @once
    def classes(self) -> np.ndarray:
        """The final class values."""
        return self._classes.copy()

    @once
    def nuclei(self) -> np.ndarray:
        """A number for each nucleus."""
        return self._numbered(self._objects.nuclei, NUCLEUS)

    @once
    def cells(self) -> np.ndarray:
        """A number for each cell, its nuclei included."""
        return self._numbered(self._objects.cells, CYTOPLASM)

    @once
    def table(self) -> "pd.DataFrame":
        """A row for each cell."""
        return measure_cells(
            self.image, self.cells, self.nuclei, self.pixel_size, np.array(self.survey.glass), self.taught
        )

    @once
    def probabilities(self) -> np.ndarray:
        """(H, W, 3): background, cytoplasm and nucleus."""
        return self._enlarged(self._decisions.odds.probabilities())

    @once
    def uncertainty(self) -> np.ndarray:
        """The chance that the next class is the right one, or that a nucleus was wrongly kept or dropped."""
        of_pixels, doubts = (
            1 / (1 + np.exp(np.minimum(self._decisions.odds.lead(), 30))),
            self._decisions.doubts,
        )
        return self._enlarged(of_pixels if doubts is None else np.maximum(of_pixels, doubts))

    @once
    def classified(self) -> np.ndarray:
        """Each pixel's likeliest class, before the watershed."""
        return Odds(*map(self._enlarged, self._decisions.odds)).classes()

    @once
    def markers(self) -> np.ndarray:
        """The class values that the watershed starts from, and 0 where it decides."""
        return self._obeying(self._enlarged(self._decisions.markers))

    @once
    def watershed(self) -> np.ndarray:
        """A number for each connected region of one class that the markers grew into."""
        return self._enlarged(number_markers(self._decisions.classes)[0])

    @once
    def removed(self) -> np.ndarray:
        """The class that a pixel would have had, where a clean-up rule took it out."""
        before, kept = self._objects.grown, self._objects.classes
        if self._decisions.by_pixel is not None:
            before = np.maximum(before, self._decisions.by_pixel)
        removed = before * (before > kept)
        return self._enlarged(removed)

    @once
    def simplified(self) -> np.ndarray:
        """The RGB image after the PDE."""
        return self._enlarged(self._field.simplified)

    @once
    def gradient(self) -> np.ndarray:
        """The colour gradient that the watershed sees."""
        return self._enlarged(self._field.part().gradient(self._space))
