"""Drawn fields as the engine sees them, after a real classifier has learned from simulated strokes.

So the networks learn what that classifier's mistakes look like.
"""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import cv2
import numpy as np

import napari_cytoseg as cytoseg
from napari_cytoseg.core.cache import NO_CACHE
from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.imaging.scaling import shrink_strokes
from napari_cytoseg.samples.blood import BloodSlide
from napari_cytoseg.samples.squamous import SquamousSlide
from napari_cytoseg.samples.strokes import simulate_strokes
from napari_cytoseg.samples.tissue import TissueSlide
from napari_cytoseg.segmentation.shapes.evidence import Pyramid, evidence_of
from napari_cytoseg.segmentation.working_image import WorkingGrid, WorkingImage

_SHARES = {SquamousSlide: 0.5, BloodSlide: 0.28, TissueSlide: 0.22}
_CLASSIFIERS = {"network": 0.85, "bayes": 0.07, "knn": 0.04, "svm": 0.04}
_FIELDS_A_SLIDE = 3


class Field(NamedTuple):
    pyramid: Pyramid
    nuclei: np.ndarray
    """The true ones, each with its cell's number."""
    outlines: np.ndarray
    """(cells, corners, 2)."""
    nucleus_radius: float
    has_cytoplasm: bool


def _as_saved(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cameras sharpen and compress."""
    if rng.random() < 0.25:
        amount, blurred = rng.uniform(0.3, 1.2), cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 2.5))
        image = cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 96))]
        image = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
    return image


def _fields_of_slide(seed: tuple[int, int]) -> list[Field]:
    """Some of them were painted, and the others stand for new images."""
    rng = np.random.default_rng(seed)
    slide = rng.choice(list(_SHARES), p=list(_SHARES.values())).random(rng)
    side = int(
        min(9 * slide.radius, 480)
        if isinstance(slide, SquamousSlide)
        else max(18 * slide.nucleus_radius, 160)
    )
    drawn = [
        (slide.restained(rng) if index and rng.random() < 0.6 else slide).draw(rng, (side, side))
        for index in range(_FIELDS_A_SLIDE)
    ]
    images = [_as_saved(field.image, rng) for field in drawn]
    strokes = [
        simulate_strokes(field.truth, rng.integers(3, 8), seed=rng.integers(1 << 31), length=side // 10)
        for field in drawn[: rng.integers(_FIELDS_A_SLIDE) + 1]
    ]
    if not np.equal(strokes, NUCLEUS).any():
        return []
    settings = cytoseg.Settings(
        classifier=rng.choice(list(_CLASSIFIERS), p=list(_CLASSIFIERS.values())),
        features="color" if rng.random() < 0.06 else "context",
        shapes=False,
    )
    model = cytoseg.train(images[: len(strokes)], strokes, settings)
    grid, fields = WorkingGrid.of(model.nucleus_radius, 1, settings), []
    for index, (field, image) in enumerate(zip(drawn, images, strict=True)):
        if not field.outlines:
            continue
        working = WorkingImage.of(image, grid, model.normalization(image), settings, NO_CACHE)
        painted = (
            shrink_strokes(strokes[index], grid.factor)
            if index < len(strokes) and rng.random() < 0.4
            else None
        )
        codes = evidence_of(working, model.classifier.pixel_logits(working), painted).codes
        nuclei = cv2.resize(field.nuclei, working.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        outlines = (np.array(field.outlines, np.float32) + 0.5) / grid.factor - 0.5
        radius = slide.nucleus_radius / grid.factor
        fields.append(
            Field(
                Pyramid.of(codes),
                nuclei.astype(np.int16),
                outlines,
                radius,
                not isinstance(slide, TissueSlide),
            )
        )
    return fields


def draw_fields(seed: int, slides: int) -> list[Field]:
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        drawn = pool.map(_fields_of_slide, [(seed, slide) for slide in range(slides)], chunksize=8)
        fields = [field for of_slide in drawn for field in of_slide]
    print(f"{len(fields):,} fields with {sum(len(field.outlines) for field in fields):,} cells", flush=True)
    return fields


def turn_hues(redder: np.ndarray, bluer: np.ndarray, rng: np.random.Generator) -> None:
    """In place, so that no stain's own colour is learned."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.2 else rng.normal(0, 0.3)
    cosine, sine = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    redder[:], bluer[:] = cosine * redder + sine * bluer, cosine * bluer - sine * redder


def misled(cytoplasm: np.ndarray, rng: np.random.Generator) -> None:
    """At times, and in place: under another lamp a classifier takes all for cytoplasm, or all for glass."""
    if rng.random() < 0.1:
        cytoplasm[:] = 0.3 * cytoplasm + rng.uniform(-0.8, 1.2)
