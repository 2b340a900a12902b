"""What segmenting an image gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.classes import BACKGROUND, NUCLEUS
from napari_cytoseg.imaging.markers import number_markers
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.scaling import enlarge, spread_labels
from napari_cytoseg.pipeline.growing import Grown
from napari_cytoseg.pipeline.measuring import measure_cells
from napari_cytoseg.pipeline.objects import Objects
from napari_cytoseg.pipeline.refinement import Refined
from napari_cytoseg.pipeline.survey import Survey

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Each output has the image's height and width, and is made when first asked for."""

    image: np.ndarray
    strokes: np.ndarray | None
    pixel_size: float | None
    survey: Survey
    _space: str
    _refined: Refined
    _grown: Grown
    _objects: Objects

    @property
    def _factor(self) -> int:
        return self._objects.field.grid.factor

    @property
    def nucleus_radius(self) -> float:
        """Of a typical nucleus, in this image's pixels."""
        return self._objects.field.grid.radius * self._factor

    def _enlarged(self, small: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(enlarge(small, self._factor, self.image.shape))

    def _obeying(self, classes: np.ndarray) -> np.ndarray:
        return classes.copy() if self.strokes is None else np.where(self.strokes > 0, self.strokes, classes)

    def _numbered(self, labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self._enlarged(labels if self._factor == 1 else spread_labels(labels)) * mask

    @cached_property
    def _classes(self) -> np.ndarray:
        classes = self._objects.classes
        if self._factor > 1:
            classes = Odds(*map(self._enlarged, self._refined.odds.agreeing_with(classes))).classes()
        return self._obeying(classes)

    @cached_property
    def classes(self) -> np.ndarray:
        """The final class values."""
        return self._classes.copy()

    @cached_property
    def nuclei(self) -> np.ndarray:
        """A number for each nucleus."""
        return self._numbered(self._objects.nuclei, self._classes == NUCLEUS)

    @cached_property
    def cells(self) -> np.ndarray:
        """A number for each cell, its nuclei included."""
        return self._numbered(self._objects.cells, self._classes > BACKGROUND)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each cell."""
        return measure_cells(
            self.image, self.cells, self.nuclei, self.pixel_size, np.array(self.survey.glass)
        )

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(H, W, 3): background, cytoplasm and nucleus."""
        return self._enlarged(self._refined.odds.probabilities())

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """The chance that the next class is the right one, or that a nucleus was wrongly kept or dropped."""
        return self._enlarged(self._refined.uncertainty())

    @cached_property
    def classified(self) -> np.ndarray:
        """Each pixel's likeliest class, before the watershed."""
        return Odds(*map(self._enlarged, self._refined.odds)).classes()

    @cached_property
    def markers(self) -> np.ndarray:
        """The class values that the watershed starts from, and 0 where it decides."""
        return self._obeying(self._enlarged(self._grown.markers))

    @cached_property
    def watershed(self) -> np.ndarray:
        """A number for each connected region of one class that the markers grew into."""
        return self._enlarged(number_markers(self._grown.classes)[0])

    @cached_property
    def removed(self) -> np.ndarray:
        """The class that a pixel would have had, where a clean-up rule took it out."""
        before, kept = self._objects.grown, self._objects.classes
        if self._refined.doubts is not None:
            before = np.maximum(before, self._refined.by_pixel.classes())
        removed = before * (before > kept)
        return self._enlarged(removed)

    @cached_property
    def simplified(self) -> np.ndarray:
        """The RGB image after the PDE."""
        return self._enlarged(self._objects.field.simplified)

    @cached_property
    def gradient(self) -> np.ndarray:
        """The colour gradient that the watershed sees."""
        return self._enlarged(self._objects.field.colors(self._space)[1])
