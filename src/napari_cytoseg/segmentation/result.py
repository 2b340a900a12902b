"""What segmenting an image gives."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.features import CellFeatures, cell_features
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.threads import in_bands, once
from napari_cytoseg.imaging.labels import looked_up
from napari_cytoseg.imaging.scaling import enlarge, enlarge_labels
from napari_cytoseg.segmentation.halving import Halving
from napari_cytoseg.segmentation.labelling import Labelling
from napari_cytoseg.segmentation.likeness import Likeness
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.meurie.markers import number_markers
from napari_cytoseg.segmentation.pixel_maps import PixelMaps
from napari_cytoseg.segmentation.shapes.outliner import Outliner
from napari_cytoseg.segmentation.shapes.whole_cells import cell_reach
from napari_cytoseg.segmentation.stain import StainNormalization
from napari_cytoseg.segmentation.working_image import WorkingImage

_BAND = 96


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Each output has the image's height and width, and is made when first asked for."""

    image: np.ndarray
    strokes: np.ndarray | None
    pixel_size: float | None
    normalization: StainNormalization
    taught: tuple[int, ...]
    """The classes that the model knows."""
    _space: str
    _working: WorkingImage
    _maps: PixelMaps
    _objects: Labelling
    _excluded: np.ndarray | None
    _zoom: float
    _types: TypeClassifier | None
    likeness: Likeness
    """Whether the image is like the painted ones."""

    @property
    def _factor(self) -> int:
        return self._working.grid.factor

    @property
    def nucleus_radius(self) -> float:
        """Of a typical nucleus, in this image's pixels."""
        return self._working.grid.radius * self._working.grid.scale

    @property
    def found_radius(self) -> float:
        """Of the nuclei that the network found, or NaN. It is a median in which specks count for little."""
        shapes = self._maps.shapes
        if shapes is None or not (labels := shapes.scene.nuclei[shapes.scene.nuclei > 0]).size:
            return np.nan
        radii = np.sort(np.sqrt(np.bincount(labels) / np.pi))
        return float(radii[np.searchsorted(np.cumsum(radii), radii.sum() / 2)]) * self._working.grid.scale

    @once
    def _halving(self) -> Halving | None:
        return Halving.of(self._objects.classes) if self._working.grid.is_doubled else None

    def _enlarged(self, small: np.ndarray) -> np.ndarray:
        """From the working grid to the image's size."""
        if self._halving:
            return self._halving(small)
        if self._factor == 1:
            return small.copy()  # which the cache may hold
        return np.ascontiguousarray(enlarge(small, self._factor, self.image.shape))

    def _obeying(self, classes: np.ndarray) -> np.ndarray:
        if self._excluded is not None:
            classes = np.where(self._excluded, np.uint8(BACKGROUND), classes)
        return classes if self.strokes is None else np.where(self.strokes > 0, self.strokes, classes)

    def _numbered(self, labels: np.ndarray, least: int) -> np.ndarray:
        labels = self._halving(labels) if self._halving else labels
        return enlarge_labels(labels, self._factor, self._classes, least)

    @once
    def _classes(self) -> np.ndarray:
        small, factor = self._objects.classes, self._factor
        if factor == 1:
            return self._obeying(self._halving(small) if self._halving else small)
        classes = np.empty(self.image.shape[:2], np.uint8)

        def smoothly(start: int, stop: int) -> None:
            first, rows = max(start - 1, 0), classes[start * factor : stop * factor]
            logits = self._maps.logits.rows(first, stop + 1).agreeing_with(small[first : stop + 1])
            skipped = (start - first) * factor
            rows[:] = Logits(*(enlarge(plane, factor, classes.shape) for plane in logits)).classes()[
                skipped : skipped + len(rows)
            ]

        in_bands(smoothly, len(small), _BAND)
        return self._obeying(classes)

    @once
    def classes(self) -> np.ndarray:
        """The final class values."""
        return self._classes.copy()

    @once
    def excluded(self) -> np.ndarray:
        """True on what is not specimen, such as a surround, a pen mark or a scale bar. It is background."""
        return np.zeros(self.image.shape[:2], bool) if self._excluded is None else self._excluded.copy()

    @once
    def nuclei(self) -> np.ndarray:
        """A number for each nucleus."""
        return self._numbered(self._objects.nuclei, NUCLEUS)

    @once
    def cells(self) -> np.ndarray:
        """A number for each cell, its nuclei included."""
        small, cells = self._objects, self._numbered(self._objects.cells, CYTOPLASM)
        if self._factor > 1:
            # A nucleus's border is smooth and that between cells is not, so it may reach into the next cell.
            owners, nuclei = np.zeros(small.nuclei.max() + 1, np.int32), self.nuclei
            owners[small.nuclei[small.nuclei > 0]] = small.cells[small.nuclei > 0]
            places = np.flatnonzero(nuclei > 0)
            cells.ravel()[places] = owners[nuclei.ravel()[places]]
        return cells

    @once
    def found(self) -> Cells:
        """The cells, for whatever measures, draws, scores or exports them. They have the model's types."""
        return self.untyped if self._types is None else self._types.typed(self.untyped, self.features)

    @once
    def features(self) -> CellFeatures:
        """What types are learned from, in the table's order."""
        return cell_features(self.untyped, self.image, self._zoom)

    @once
    def untyped(self) -> Cells:
        """The cells before they are given types."""
        return Cells.from_labels(
            self.cells,
            self.nuclei,
            partial(self._objects.whole_masks, self.cells),
            classes=self._classes,
            attributes={"confidence": dict(enumerate(self.confidence.tolist(), 1))},
            glass=self.normalization.glass,
            shading=self.normalization.shading,
            excluded=self._excluded,
            taught=self.taught,
            flags=self.likeness.flags,
        )

    @property
    def outlined(self) -> np.ndarray:
        """For each cell number from 1, whether the networks outlined it, and so it lies near its nucleus."""
        return self._objects.outlined

    @once
    def confidence(self) -> np.ndarray:
        """For each cell number from 1, how far its outline can be trusted. NaN where nothing tells."""
        return self._objects.confidence.astype(np.float32)

    @property
    def outliner(self) -> Outliner | None:
        """Outlines single cells again for the correction tools. None unless shapes were used."""
        if (shapes := self._maps.shapes) is None:
            return None
        reach = cell_reach(self._objects.reach, self._working.grid.radius)
        return Outliner(shapes.scene.pyramid, shapes.scene.nucleus_radius, reach, self._working.grid.scale)

    @once
    def table(self) -> "pd.DataFrame":
        """A row for each cell."""
        return self.found.measure(self.image, self.pixel_size)

    @once
    def outlines(self) -> list[CellOutline]:
        """Each cell's `id`, and its `cell` and `nucleus` as shapely areas or None, in the table's order."""
        return list(self.found.outlines.cells)

    @once
    def probabilities(self) -> np.ndarray:
        """(H, W, 3): background, cytoplasm and nucleus."""
        return self._enlarged(self._maps.logits.probabilities())

    @once
    def uncertainty(self) -> np.ndarray:
        """The chance that the next class is the right one, or that a nucleus was wrongly kept or dropped."""
        lead, shapes = np.minimum(self._maps.logits.lead(), 30), self._maps.shapes
        if shapes is not None:
            lead = np.minimum(
                lead, looked_up(np.abs(np.r_[30, shapes.margins], dtype=np.float32), shapes.candidates)
            )
        return self._enlarged(1 / (1 + np.exp(lead)))

    @once
    def classified(self) -> np.ndarray:
        """Each pixel's likeliest class, before the watershed."""
        return Logits(*map(self._enlarged, self._maps.logits)).classes()

    @once
    def markers(self) -> np.ndarray:
        """The class values that the watershed starts from, and 0 where it decides."""
        return self._obeying(self._enlarged(self._maps.markers))

    @once
    def watershed(self) -> np.ndarray:
        """A number for each connected region of one class that the markers grew into."""
        return self._enlarged(number_markers(self._maps.classes)[0])

    @once
    def removed(self) -> np.ndarray:
        """The class that a pixel would have had, where a clean-up rule took it out."""
        before, kept = self._objects.grown, self._objects.classes
        if self._maps.shapes is not None:
            before = np.maximum(before, self._maps.shapes.by_pixel)
        removed = before * (before > kept)
        return self._enlarged(removed)

    @once
    def simplified(self) -> np.ndarray:
        """The RGB image after the PDE."""
        return self._enlarged(self._working.simplified)

    @once
    def gradient(self) -> np.ndarray:
        """The colour gradient that the watershed sees."""
        return self._enlarged(self._working.scratch().gradient(self._space))
