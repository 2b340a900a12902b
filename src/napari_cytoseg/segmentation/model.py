"""A trained model, and the stages that it takes an image through."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.clicks import Click, clicked_types
from napari_cytoseg.cell_types.features import CellFeatures, cell_features
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import NO_CACHE, StageCache
from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.inputs import checked_strokes, magnification
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.fields import Stage
from napari_cytoseg.core.settings.segmentation import TRAINED_STAGES
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.imaging.pixels import as_rgb8
from napari_cytoseg.segmentation.appearance import Probe
from napari_cytoseg.segmentation.labelling import Labelling
from napari_cytoseg.segmentation.likeness import Likeness, PaintedLooks
from napari_cytoseg.segmentation.outlined_labelling import OutlinedLabelling
from napari_cytoseg.segmentation.pixel_maps import compute_maps
from napari_cytoseg.segmentation.result import Result
from napari_cytoseg.segmentation.shapes.nuclei import sight
from napari_cytoseg.segmentation.shapes.shape_maps import CONTEXT_RADII
from napari_cytoseg.segmentation.specimen import Specimen
from napari_cytoseg.segmentation.stain import StainNormalization, StainStatistics
from napari_cytoseg.segmentation.stored_model import StoredModel
from napari_cytoseg.segmentation.working_image import (
    WorkingGrid,
    WorkingImage,
)

# The networks miss nuclei of a smaller radius, in pixels, so such an image is enlarged first.
_TINY_RADIUS = 4.2
# So few cells may just be large or small ones, unless the networks are surer of them at the other size.
_FEW_CELLS, _CLEARLY_SURER = 6, 0.02


class Tiling(NamedTuple):
    """A window that starts at a multiple of `alignment` agrees with the whole image `halo` px from a cut."""

    alignment: int
    halo: int
    factor: float
    """How many pixels go to each of the working grid, along a side."""


@dataclass(frozen=True, eq=False)
class Model(StoredModel):
    """What `train` learned. Segmenting never changes it."""

    TRAINED_STAGES: ClassVar[tuple[type[Stage], ...]] = TRAINED_STAGES

    likeness: Likeness | None = None
    """Set only in a model that is `adapted_to` one image, and not saved."""

    @property
    def classes(self) -> tuple[int, ...]:
        return self.classifier.classes

    @property
    def flags(self) -> tuple[str, ...]:
        """Of the image that it is `adapted_to`."""
        return self.likeness.flags if self.likeness else ()

    def with_settings(self, settings: Settings) -> Self:
        """The same model with other settings for the stages that follow the classifier."""
        kept = {name: getattr(self.settings, name) for stage in TRAINED_STAGES for name in stage.model_fields}
        return replace(self, settings=settings.replace(**kept))

    def with_types(
        self,
        images: Sequence[np.ndarray],
        clicks: Sequence[Iterable[Click]],
        *,
        names: Sequence[str] = (),
        pixel_size: float | None = None,
    ) -> Self:
        """The same model, which also gives each cell a type. Types that it had before are replaced.

        Parameters
        ----------
        images : sequence of (H, W, 3) ndarray
        clicks : sequence of sequences of (y, x, name)
            For each image, a click on each example. One that hits no cell is left out.
        names : sequence of str, optional
            The order of the types, which decides their colours.
        pixel_size : float, optional
            Of the images, in µm.

        Returns
        -------
        model : Model
        """
        if len(images) != len(clicks):
            given = f"{counted(len(images), 'image')} and {counted(len(clicks), 'list')} of clicks"
            raise CytosegError(f"There are {given}: give one list for each image.")
        plain, examples, types = replace(self, types=None), [], list[str]()
        for image, own in zip(images, clicks, strict=True):
            result = plain.segment(image, pixel_size=pixel_size)
            clicked = clicked_types(result.found, own)
            examples += list(result.features.of(clicked))
            types += clicked.values()
        return replace(self, types=TypeClassifier.fit(np.array(examples), types, names))

    def cell_features(self, cells: Cells, image: np.ndarray, pixel_size: float | None = None) -> CellFeatures:
        """What `types` learns from and reads, for any cells on the uint8 RGB pixels of their window."""
        return cell_features(cells, image, self._zoom(pixel_size))

    def typed(self, cells: Cells, image: np.ndarray, pixel_size: float | None = None) -> Cells:
        """Any cells, with a type for each that has none. A model without types returns them as they are."""
        if self.types is None:
            return cells
        return self.types.typed(cells, self.cell_features(cells, image, pixel_size))

    def normalization(self, image: np.ndarray | Slide) -> StainNormalization:
        """What all windows of an image share. Its `part` is that of one window."""
        picture = image if isinstance(image, Slide) else as_rgb8(image)
        return StainStatistics.of(picture).normalization(self.stain)

    def adapted_to(
        self,
        image: np.ndarray | Slide | Probe,
        pixel_size: float | None = None,
        *,
        normalization: StainNormalization | None = None,
        cache: StageCache = NO_CACHE,
    ) -> Self:
        """The model for one whole image, with its `likeness`. It treats every window of that image alike.

        The image's `normalization` saves time, if it is known already.
        """
        if not isinstance(image, Probe):
            backdrop = (normalization or self.normalization(image)).backdrop
            image = Probe.of(image.levels[0] if isinstance(image, Slide) else as_rgb8(image), backdrop)
        pixels = image.pixels
        return self._judging(
            image, pixel_size, lambda model: model.segment(pixels, pixel_size=pixel_size, cache=cache)
        )

    def _judging(self, probe: Probe, pixel_size: float | None, trial: Callable[[Self], Result]) -> Self:
        """`trial` segments the probe's pixels with the model that it is given."""
        if probe.appearance is None:
            return replace(self, likeness=Likeness())
        radius = self.prior.nucleus_radius(self.nucleus_radius)
        stated = magnification(self.pixel_size, pixel_size)

        def nuclei_at(zoom: float) -> float:
            result = trial(replace(self, likeness=Likeness(zoom)))
            if 0.5 <= zoom <= 2 and 0 < len(result.confidence) <= _FEW_CELLS:
                usual = trial(replace(self, likeness=Likeness())).confidence
                if len(usual) and result.confidence.mean() < usual.mean() + _CLEARLY_SURER:
                    return 0
            return math.log2(result.found_radius / (radius * stated))

        likeness = (self.looks or PaintedLooks.guessed(self.stain, radius)).judge(
            probe.appearance.at(stated),
            nuclei_at if self._outlines_nuclei else None,
            # Pixel sizes that were given are believed.
            may_adapt=self.pixel_size is None or pixel_size is None,
        )
        return replace(self, likeness=likeness)

    def _zoom(self, pixel_size: float | None) -> float:
        return magnification(self.pixel_size, pixel_size) * (self.likeness or Likeness()).zoom

    def tiling(self, pixel_size: float | None = None) -> Tiling:
        grid = self._grid(pixel_size)
        halo = (self.prior.reach + CONTEXT_RADII) * grid.radius
        if self.settings.shapes:
            halo = max(halo, sight(self.prior.nucleus_radius(grid.radius)))
        halo += self.settings.pde_iterations
        return Tiling(
            grid.alignment, math.ceil(halo * grid.scale / grid.alignment) * grid.alignment, grid.scale
        )

    def _grid(self, pixel_size: float | None) -> WorkingGrid:
        grid = WorkingGrid.of(self.nucleus_radius, self._zoom(pixel_size), self.settings)
        if (
            self._outlines_nuclei
            and self.prior.nucleus_radius(grid.radius) < _TINY_RADIUS
            and grid.factor == 1
        ):
            return WorkingGrid(1, 2 * grid.radius, is_doubled=True)
        return grid

    @property
    def _outlines_nuclei(self) -> bool:
        return self.settings.shapes and NUCLEUS in self.classes

    def segment(
        self,
        image: np.ndarray,
        strokes: np.ndarray | None = None,
        *,
        pixel_size: float | None = None,
        normalization: StainNormalization | None = None,
        cache: StageCache = NO_CACHE,
    ) -> Result:
        """Find the cells of an image.

        Parameters
        ----------
        image : (H, W, 3) ndarray
        strokes : (H, W) ndarray, optional
            Class values, which the result always obeys.
        pixel_size : float, optional
            In µm. Unless the model knows its own too, the magnification is judged from the image.
        normalization : StainNormalization, optional
            For a window of a larger image: `model.normalization(whole).part(window)`.
        cache : StageCache, optional
            With one, only the stages that changed run again.

        Returns
        -------
        result : Result
        """
        if self.likeness is None and normalization is None:
            return self._judged_and_segmented(as_rgb8(image), strokes, pixel_size, cache)
        report("Segmenting")
        s, image, grid = self.settings, as_rgb8(image), self._grid(pixel_size)
        # Outputs are made later and stages are cached, so the caller must be free to reuse its arrays.
        image = image.copy()
        strokes = None if strokes is None else checked_strokes(strokes, image).copy()
        painted = None if strokes is None else grid.marks(strokes)
        normalization = (normalization or self.normalization(image)).on(image)
        specimen = Specimen.of(image, strokes, grid, normalization, s)
        working = WorkingImage.of(specimen.pixels, grid, normalization, s, cache)
        maps = compute_maps(working, self.classifier, self.prior, painted, s)
        if specimen.excluded is not None:
            # A model that was never shown glass would find cells on it.
            touched = grid.marks(specimen.excluded.view(np.uint8)) > 0
            touched &= painted is None or painted <= BACKGROUND
            maps = maps._replace(classes=np.where(touched, np.uint8(BACKGROUND), maps.classes))
        # Without nuclei or without background, no cytoplasm can be called lone.
        rules = s if len(self.classes) == len(CLASS_NAMES) else s.replace(keep_lone_cytoplasm=True)
        labelling = Labelling if maps.shapes is None or maps.shapes.cells is None else OutlinedLabelling
        objects = labelling(maps, working, painted, self.prior.reach, rules)
        return Result(
            image,
            strokes,
            pixel_size,
            normalization,
            self.classes,
            s.color_space,
            working,
            maps,
            objects,
            specimen.excluded,
            self._zoom(pixel_size),
            self.types,
            self.likeness or Likeness(),
        )

    def _judged_and_segmented(
        self, image: np.ndarray, strokes: np.ndarray | None, pixel_size: float | None, cache: StageCache
    ) -> Result:
        """Where judging has segmented this very image already, that result stands."""
        normalization, results = self.normalization(image), dict[float, Result]()
        probe = Probe.of(image, normalization.backdrop)
        segment = partial(Model.segment, pixel_size=pixel_size, cache=cache)

        def trial(model: Model) -> Result:
            if probe.pixels.shape != image.shape:
                return segment(model, probe.pixels)
            results[model._zoom(pixel_size)] = result = segment(model, image, normalization=normalization)
            return result

        model = self._judging(probe, pixel_size, trial)
        if strokes is None and (result := results.get(model._zoom(pixel_size))):
            return replace(result, likeness=model.likeness or Likeness())
        return segment(model, image, strokes, normalization=normalization)
