"""Gets compiling and importing done while the user is still looking for an image."""

import threading
from contextlib import suppress
from functools import cache
from importlib import import_module

import numpy as np

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.drawing import draw_outlines
from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.segmentation.training import train

_one_at_a_time = threading.Lock()


def warm_up() -> None:
    """For a worker. However many ask, it is done once."""
    with _one_at_a_time:
        _segment_a_cell()
        for dock in ("segment", "project", "review", "cluster"):
            import_module(f"napari_cytoseg.ui.{dock}.dock")
        with suppress(ImportError):  # Slides are an extra.
            import_module("napari_cytoseg.formats.slides.tiff")


@cache
def _segment_a_cell() -> None:
    """Take one small drawn cell through everything that a stroke or a correction needs."""
    window = Window(0, 0, 64, 64)
    distance = np.hypot(*(np.indices(window.shape) - 32))
    classes = np.select([distance < 8, distance < 22], [NUCLEUS, CYTOPLASM], BACKGROUND).astype(np.uint8)
    noise = np.random.default_rng(0).integers(0, 8, (*window.shape, 3))
    image = (310 - 80 * classes[..., None].astype(int) + noise).astype(np.uint8)
    result = train([image], [classes]).segment(image, classes)
    cells = Numbering().number(result.found)
    draw_outlines(cells, ())
    corrected = Annotation(cells={cell.id: cell for cell in cells.outlines.cells})
    compose(corrected, cells, window).measure(image, None)
