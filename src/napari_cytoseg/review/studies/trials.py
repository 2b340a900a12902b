"""Trying settings on held-out data, which comparing, sweeping and tuning all do."""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.clustering.pipeline import cluster
from napari_cytoseg.core.cache import NO_CACHE, StageCache
from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings import STAGES, Method, Settings
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.glass import sample_pixels
from napari_cytoseg.review.scoring.homogeneity import homogeneity
from napari_cytoseg.review.scoring.pixels import confusion_matrix, pixel_scores, share
from napari_cytoseg.review.scoring.scores import matching, mean_defined, mean_scores, overall_error
from napari_cytoseg.review.studies.large_images import in_tiles, is_large
from napari_cytoseg.review.studies.specimens import DataSplit, Fold, Specimen, train_on
from napari_cytoseg.segmentation.model import Model, Tiling
from napari_cytoseg.segmentation.painted import painted_windows
from napari_cytoseg.segmentation.result import Result

_LEAN_CACHE_BYTES = 64 << 20


def method_of(setting: str) -> Method:
    return "cluster" if any(setting in stage.model_fields for stage in STAGES["cluster"]) else "segment"


@dataclass(frozen=True)
class ImageScores:
    """One held-out image's scores, of the final result and of the classified pixels before the watershed."""

    specimen: Specimen
    seconds: float
    final: dict[str, float]
    classified: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Trial:
    settings: Settings
    outcomes: Sequence[ImageScores]

    @cached_property
    def final(self) -> dict[str, float]:
        return mean_scores(outcome.final for outcome in self.outcomes)

    @cached_property
    def classified(self) -> dict[str, float]:
        return mean_scores(outcome.classified for outcome in self.outcomes)

    @property
    def error(self) -> float:
        return self.final["error"]

    @property
    def seconds(self) -> float:
        """Training and segmenting. A stage that trials share is paid for by the first that needs it."""
        return sum(outcome.seconds for outcome in self.outcomes)


def _joined(parts: Sequence[np.ndarray]) -> Cells:
    """Several windows' classes become one row."""
    return Cells.from_classes(
        parts[0] if len(parts) == 1 else np.concatenate([part.ravel() for part in parts])[None]
    )


class CrossValidator:
    """Remembers every score, so that work which was cancelled goes on from where it stopped."""

    def __init__(self, split: DataSplit, method: Method = "segment", cache: StageCache | None = None) -> None:
        self.split, self.method = split, method
        self._cache = cache or StageCache()
        self._lean_cache = StageCache(_LEAN_CACHE_BYTES)
        """For large images, whose stages would fill any cache and be gone before the next trial."""
        self._outcomes: dict[Hashable, ImageScores] = {}

    def run(self, settings: Settings, folds: Sequence[Fold] = (), *, thorough: bool = False) -> Trial:
        """On the split's own folds by default. `thorough` adds the classified pixels and Liu's score."""
        pairs = ((fold, specimen) for fold in folds or self.split.folds for specimen in fold.test)
        return Trial(settings, [self.score(settings, *pair, thorough=thorough) for pair in pairs])

    def score(
        self, settings: Settings, fold: Fold, specimen: Specimen, *, thorough: bool = False
    ) -> ImageScores:
        key = settings.key(*STAGES[self.method]), tuple(fold.train), specimen, thorough
        if key not in self._outcomes:
            report("Scoring")
            assert specimen.truth is not None
            image, truth = specimen.image(), specimen.truth()
            if self.method == "cluster":
                self._outcomes[key] = self._score_clusters(settings, specimen, image, truth)
            else:
                self._outcomes[key] = self._score_cells(settings, fold, specimen, image, truth, thorough)
        return self._outcomes[key]

    def _segmenter(
        self, settings: Settings, fold: Fold, image: np.ndarray, pixel_size: float | None
    ) -> tuple[Callable[[Window], Result], Tiling]:
        """For any window of the image, with the model that the fold trains."""
        kept, stages = (self._lean_cache, NO_CACHE) if is_large(image) else (self._cache, self._cache)
        keys = tuple(specimen.key for specimen in fold.train)
        key = "trial's model", keys, settings.key(*Model.TRAINED_STAGES)
        fit = partial(train_on, fold.train, settings, cache=kept, keys=keys)
        model = kept.get(key, fit).with_settings(settings)
        normalization = model.normalization(image)
        model = model.adapted_to(image, pixel_size, normalization=normalization, cache=stages)

        def segment(window: Window) -> Result:
            part = normalization.part(window)
            return model.segment(
                image[window.slices], pixel_size=pixel_size, normalization=part, cache=stages
            )

        return segment, model.tiling(pixel_size)

    def _score_cells(
        self,
        settings: Settings,
        fold: Fold,
        specimen: Specimen,
        image: np.ndarray,
        truth: Cells,
        thorough: bool,
    ) -> ImageScores:
        start, whole = time.perf_counter(), Window.of(image.shape)
        segment, tiling = self._segmenter(settings, fold, image, specimen.pixel_size)
        found: Result | Cells
        # Each piece is some pixels, their final classes and, if wanted, their classes before the watershed.
        pieces: list[tuple[np.ndarray, np.ndarray, np.ndarray | None]] = []

        def keep(result: Result) -> Result:
            pieces.append((result.image, result.classes, result.classified if thorough else None))
            return result

        if self.split.unit == "strokes":
            # Only the held-out strokes are scored, and they may be a small part of a large image.
            windows, strokes = zip(
                *painted_windows(truth.classes, tiling.halo, tiling.alignment), strict=True
            )
            for window in windows:
                keep(segment(Window.around(window).overlap(whole)))
            found, truth = _joined([classes for _, classes, _ in pieces]), _joined(strokes)
        elif is_large(image):
            found, before = in_tiles(segment, whole.shape, tiling, numbered=truth.is_numbered(NUCLEUS))
            pieces.append((image, found.classes, before))
        else:
            found = keep(segment(whole))
        seconds, final, classified = time.perf_counter() - start, self._scores(found, truth), {}
        if thorough:
            classified = self._scores(_joined([part for *_, part in pieces if part is not None]), truth)
            final |= mean_scores(homogeneity(pixels, classes).scores for pixels, classes, _ in pieces)
        return ImageScores(specimen, seconds, final, classified)

    def outlined(self, settings: Settings, image: np.ndarray, pixel_size: float | None) -> Cells:
        """The cells that the first fold's model finds, or the colour regions as if those were bare nuclei."""
        if self.method == "cluster":
            regions = cluster(image, settings, cache=self._cache).regions
            return Cells.from_labels(regions, regions)
        segment, _ = self._segmenter(settings, self.split.folds[0], image, pixel_size)
        return segment(Window.of(image.shape)).found

    def overview(self, settings: Settings, image: np.ndarray, pixel_size: float | None) -> Cells:
        """As `outlined`, for a small picture. On a large image, cells that touch are not told apart."""
        if self.method == "cluster" or not is_large(image):
            return self.outlined(settings, image, pixel_size)
        segment, tiling = self._segmenter(settings, self.split.folds[0], image, pixel_size)
        return in_tiles(segment, Window.of(image.shape).shape, tiling, numbered=False)[0]

    def _scores(self, found: Result | Cells, truth: Cells) -> dict[str, float]:
        confusion = confusion_matrix(found.classes, truth.classes)
        scores = pixel_scores(confusion)
        if self.split.unit == "strokes":
            # Strokes have no outline to overlap, so each class's share of misread pixels is what counts.
            return scores | {"error": 1 - mean_defined(map(share, confusion.diagonal(), confusion.sum(1)))}
        if not confusion[CYTOPLASM - 1].any():
            # Made anew, so that the truth, which is kept, does not grow by the numbers derived from it.
            is_numbered = truth.is_numbered(NUCLEUS)
            ours, true = (
                Cells.from_classes(side.classes, side.nuclei if is_numbered else None)
                for side in (found, truth)
            )
            scores["nucleus_f1"] = matching(ours, true, NUCLEUS).scores["f1"]
        return scores | {"error": overall_error(scores)}

    def _score_clusters(
        self, settings: Settings, specimen: Specimen, image: np.ndarray, truth: Cells
    ) -> ImageScores:
        """Clusters have no class, so the error is 1 minus the adjusted Rand index, which needs none."""
        from sklearn.metrics import adjusted_rand_score

        start = time.perf_counter()
        regions = cluster(image, settings, cache=self._cache).regions
        seconds, known = time.perf_counter() - start, truth.classes > 0
        if known.mean() > 0.5:
            regions, known, classes = map(sample_pixels, (regions, known, truth.classes))
        else:
            classes = truth.classes
        error = 1 - adjusted_rand_score(classes[known], regions[known]) if known.any() else math.nan
        return ImageScores(specimen, seconds, {"error": error})
