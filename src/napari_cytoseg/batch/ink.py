"""Telling empty glass, which need not be segmented, from everything else."""

import cv2
import numpy as np

from napari_cytoseg.core.window import Window

# Averaging blocks of this side quiets the noise, and still shows a nucleus three pixels across.
_BLOCK = 4
_FAINTEST_INK = 8


def inked_windows(image: np.ndarray, strokes: np.ndarray | None, halo: int, alignment: int) -> list[Window]:
    """Separate windows that hold every mark and stroke, each with `halo` pixels of glass around it.

    The pixels are looked at in full resolution, since a lone cell vanishes from a thumbnail. The least even
    spot always counts as a mark, so that the model sees even a blank tile's colour.
    """
    whole = Window.of(image.shape)
    if min(whole.shape) < _BLOCK:
        return [whole]
    height, width = (side // _BLOCK for side in whole.shape)
    blocks = cv2.resize(
        image[: height * _BLOCK, : width * _BLOCK], (width, height), interpolation=cv2.INTER_AREA
    )
    usual = np.median(blocks[::8, ::8], axis=(0, 1))
    contrast = np.max([np.abs(blocks[..., i] - np.int16(value)) for i, value in enumerate(usual)], axis=0)
    ink = contrast >= _FAINTEST_INK
    ink.flat[contrast.argmax()] = True
    if strokes is not None:
        rows, columns = np.divmod(np.flatnonzero(strokes > 0), strokes.shape[1])
        ink[np.minimum(rows // _BLOCK, height - 1), np.minimum(columns // _BLOCK, width - 1)] = True
    gap = 2 * (halo + alignment + _BLOCK) // _BLOCK
    boxes = (
        Window(*(_BLOCK * value for value in box))
        for box in _cut_at_gaps(ink, Window(0, 0, height, width), gap)
    )
    return [box.grown(halo + _BLOCK, alignment).overlap(whole) for box in boxes]


def _cut_at_gaps(ink: np.ndarray, box: Window, gap: int) -> list[Window]:
    """Boxes around the ink in `box`, parted wherever more than `gap` rows or columns have none."""
    spans = []
    for axis in (0, 1):
        used = np.flatnonzero(ink[box.slices].any(axis=1 - axis)) + box[axis]
        runs = np.split(used, np.flatnonzero(np.diff(used) > gap + 1) + 1)
        spans.append([(int(run[0]), int(run[-1] + 1 - run[0])) for run in runs if len(run)])
    parts = [Window(top, left, height, width) for top, height in spans[0] for left, width in spans[1]]
    return parts if len(parts) < 2 else [found for part in parts for found in _cut_at_gaps(ink, part, gap)]
