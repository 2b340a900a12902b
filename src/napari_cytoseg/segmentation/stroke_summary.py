"""What can be said of painted images before the size of a nucleus is known, and that size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.cache import digest
from napari_cytoseg.core.classes import CLASS_NAMES
from napari_cytoseg.core.settings.segmentation import ClassifierSettings
from napari_cytoseg.segmentation.classifiers.base import Examples
from napari_cytoseg.segmentation.classifiers.bayes import Bayes
from napari_cytoseg.segmentation.nucleus_size import fading_distance, surroundings
from napari_cytoseg.segmentation.stain import StainStatistics
from napari_cytoseg.segmentation.working_image import LARGEST_RADIUS, SMALLEST_RADIUS

_PIXELS_A_CLASS = 300
_IMAGES_FOR_SIZE = 16
# The radius moves in steps, so that most strokes leave the grid and the cached features as they were.
_STEPS_AN_OCTAVE = 4
_GREY_LEVELS_A_UNIT = np.float32(64)


class StrokeSummary(NamedTuple):
    digest: str
    share: float
    """Of the pixels, that are painted."""
    stain: StainStatistics
    colors: dict[int, np.ndarray]
    """Some pixels of each painted class, under white light."""
    rays: np.ndarray
    inside: np.ndarray
    """The `surroundings` of the highest class painted."""
    radius: float = np.nan
    """Of that class's objects, if the image's own strokes can tell."""


def summarize_strokes(
    image: np.ndarray, strokes: np.ndarray, stain: StainStatistics | None = None
) -> StrokeSummary | None:
    """None where nothing is painted."""
    pixels = np.flatnonzero(strokes > 0)
    if len(pixels) == 0:
        return None
    stain, values, colors = stain or StainStatistics.of(image), strokes.ravel()[pixels], {}
    normalization = stain.normalization(stain)
    for value in CLASS_NAMES:
        if len(own := pixels[values == value]):
            ys, xs = np.divmod(own[:: -(-len(own) // _PIXELS_A_CLASS)], strokes.shape[1])
            colors[value] = normalization.matched(image[ys, xs][None])[0]
    rays, inside = surroundings(image, ys, xs)
    summary = StrokeSummary(
        digest(image), len(pixels) / strokes.size, stain, colors, normalization.matched(rays), inside
    )
    return summary._replace(radius=_radius(summary, colors)) if len(colors) > 1 else summary


def _radius(summary: StrokeSummary, colors: dict[int, np.ndarray]) -> float:
    labels = np.repeat(np.arange(len(colors)), [len(colors[value]) for value in sorted(colors)])
    features = np.concatenate([colors[value] for value in sorted(colors)]) / _GREY_LEVELS_A_UNIT
    bayes = Bayes.fit(Examples(features, labels, labels, labels), ClassifierSettings())
    alike = bayes.scores(summary.rays.reshape(-1, 3).T / _GREY_LEVELS_A_UNIT).argmax(0) == len(colors) - 1
    return fading_distance((alike.reshape(summary.inside.shape) & summary.inside).mean(1))


def common_radius(summaries: Sequence[StrokeSummary], zooms: Sequence[float]) -> float:
    """The radius of the painted nuclei or, if none is painted, of the cells, in pixels at a zoom of 1."""
    classes = {value for summary in summaries for value in summary.colors}
    pooled = {v: np.concatenate([g.colors[v] for g in summaries if v in g.colors]) for v in classes}
    pooled = {value: colors[:: -(-len(colors) // _PIXELS_A_CLASS)] for value, colors in pooled.items()}
    usable = [
        (summary, zoom)
        for summary, zoom in zip(summaries, zooms, strict=True)
        if max(classes) in summary.colors
    ]
    # An image's own strokes know its stain best.
    radii = [
        (g.radius if g.colors.keys() == classes else _radius(g, pooled | g.colors)) / zoom
        for g, zoom in usable[:: -(-len(usable) // _IMAGES_FOR_SIZE)]
    ]
    steps = np.round(_STEPS_AN_OCTAVE * np.log2(np.median(radii)))
    return float(np.clip(2 ** (steps / _STEPS_AN_OCTAVE), SMALLEST_RADIUS, LARGEST_RADIUS))
