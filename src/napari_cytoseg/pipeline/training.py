"""Learning a model from painted images."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_cytoseg.classifiers.base import Examples
from napari_cytoseg.classifiers.registry import CLASSIFIERS
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.pixels import as_rgb8
from napari_cytoseg.pipeline.cache import NO_CACHE, StageCache
from napari_cytoseg.pipeline.inputs import checked_strokes
from napari_cytoseg.pipeline.model import Model, simplified
from napari_cytoseg.progress import report
from napari_cytoseg.settings import Settings


def train(
    images: Sequence[np.ndarray],
    strokes: Sequence[np.ndarray],
    settings: Settings | None = None,
    *,
    pixel_size: float | Sequence[float | None] | None = None,
    cache: StageCache = NO_CACHE,
) -> Model:
    """Learn from images and their strokes or full masks."""
    settings = settings or Settings()
    parts = []
    for index, (image, painted) in enumerate(zip(images, strokes, strict=True)):
        report("Training", index / len(images))
        image = as_rgb8(image)
        painted = checked_strokes(painted, image)
        mask = painted > 0
        if mask.any():
            colors = coordinates(simplified(image, settings, cache)[mask][None], settings.color_space)[0]
            numbers = cv2.connectedComponents(mask.view(np.uint8))[1][mask]
            parts.append((colors, painted[mask], np.full(len(colors), index), numbers))
    if not parts:
        raise CytosegError("There are no strokes to learn from: paint at least two classes.")
    features, values, sources, numbers = map(np.concatenate, zip(*parts, strict=True))
    classes, labels = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise CytosegError("Only one class is painted: paint at least two classes.")
    center, spread = features.mean(0), features.std(0) + np.float32(0.01)
    examples = Examples((features - center) / spread, labels, sources, numbers)
    classifier = CLASSIFIERS[settings.classifier].fit(examples, settings)
    size = pixel_size[0] if isinstance(pixel_size, Sequence) else pixel_size
    return Model(settings, tuple(classes.tolist()), size, center, spread, classifier)
