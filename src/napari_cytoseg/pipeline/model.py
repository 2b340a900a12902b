"""A trained model."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from napari_cytoseg.classifiers.base import Classifier
from napari_cytoseg.classifiers.registry import CLASSIFIERS
from napari_cytoseg.formats.model_file import read_model, write_model
from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.distinct import distinct_colors
from napari_cytoseg.imaging.geodesic import nearest_seeds
from napari_cytoseg.imaging.gradient import color_gradient
from napari_cytoseg.imaging.markers import confident_markers, eroded_markers, number_markers
from napari_cytoseg.imaging.pde import simplify
from napari_cytoseg.imaging.pixels import as_rgb8
from napari_cytoseg.imaging.splitting import depth_inside, split_at_waists
from napari_cytoseg.imaging.watershed import color_watershed
from napari_cytoseg.pipeline.cache import NO_CACHE, StageCache, fingerprint
from napari_cytoseg.pipeline.inputs import checked_strokes
from napari_cytoseg.pipeline.result import Result
from napari_cytoseg.progress import report
from napari_cytoseg.settings import Settings
from napari_cytoseg.settings.fields import Stage
from napari_cytoseg.settings.segmentation import ClassifierSettings, FeatureSettings, SimplifySettings


def simplified(image: np.ndarray, s: Settings, cache: StageCache) -> np.ndarray:
    return cache.get(
        ("simplify", fingerprint(image), s.key(SimplifySettings)),
        lambda: simplify(image, s.pde_iterations, s.pde_edge, s.pde_attachment, s.pde_shock),
    )


@dataclass(frozen=True)
class Model:
    TRAINED_STAGES: ClassVar[tuple[type[Stage], ...]] = (
        SimplifySettings,
        FeatureSettings,
        ClassifierSettings,
    )

    settings: Settings
    classes: tuple[int, ...]
    pixel_size: float | None
    center: np.ndarray
    spread: np.ndarray
    classifier: Classifier

    def with_settings(self, settings: Settings) -> Self:
        kept = {
            name: getattr(self.settings, name) for stage in self.TRAINED_STAGES for name in stage.model_fields
        }
        return replace(self, settings=settings.replace(**kept))

    def save(self, path: str | Path) -> None:
        classifier: Any = self.classifier
        description = {
            "settings": self.settings.model_dump(),
            "classes": self.classes,
            "size": self.pixel_size,
        }
        write_model(path, description, {"center": self.center, "spread": self.spread, **asdict(classifier)})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        description, arrays = read_model(path)
        settings = Settings(**description["settings"])
        center, spread = arrays.pop("center"), arrays.pop("spread")
        classifier = CLASSIFIERS[settings.classifier](**arrays)
        return cls(settings, tuple(description["classes"]), description["size"], center, spread, classifier)

    def segment(
        self,
        image: np.ndarray,
        strokes: np.ndarray | None = None,
        *,
        pixel_size: float | None = None,
        cache: StageCache = NO_CACHE,
    ) -> Result:
        s, image = self.settings, as_rgb8(image)
        report("Segmenting")
        smooth = simplified(image, s, cache)
        palette, index = distinct_colors(smooth)
        points = coordinates(palette[None], s.color_space)[0]
        scores = self.classifier.scores(((points - self.center) / self.spread).T)
        odds = np.zeros((3, len(palette)), np.float32)
        odds[np.array(self.classes) - 1] = np.exp(scores - scores.max(0))
        odds /= odds.sum(0)
        classified = (odds.argmax(0) + 1).astype(np.uint8)[index]
        if s.markers == "adaptive":
            markers = confident_markers(classified, odds.max(0)[index], s.marker_confidence)
        else:
            erosions = {1: s.background_erosions, 2: s.cytoplasm_erosions, 3: s.nucleus_erosions}
            markers = eroded_markers(classified, erosions)
        markers = markers if markers.any() else classified
        if strokes is not None:
            strokes = checked_strokes(strokes, image)
            markers = np.where(strokes > 0, strokes, markers)
        colors = points[index]
        gradient = color_gradient(colors)
        seeds, seed_classes = number_markers(markers)
        regions = color_watershed(colors, gradient, seeds, s.watershed_alpha)
        classes = seed_classes[regions]
        nuclei = split_at_waists(depth_inside(classes == 3), 0.8, 1, 2)
        cells = nearest_seeds(nuclei, (classes > 1).view(np.uint8), 1000)[0]
        stages = (smooth, gradient, odds.T[index], classified, markers, regions)
        return Result(image, pixel_size, *stages, classes, np.zeros_like(classes), nuclei, cells)
