"""Telling the pictures of a folder from the masks and results that lie among them."""

from collections.abc import Sequence

import numpy as np

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.decoding import read_raster
from napari_cytoseg.formats.pairing import NamedFile, image_name_of, is_named_like_a_mask, last_word_of
from napari_cytoseg.formats.slides.opening import is_slide

_MOST_CLASS_LEVELS = 4
_LEAST_FLAT = 0.9
_ROWS_SAMPLED = 512


def split_off_masks(files: Sequence[NamedFile]) -> tuple[list[NamedFile], list[NamedFile]]:
    """The pictures, and the rest. A name only raises the question, since `s1_cells.tif` may be a picture."""
    others = {file for file in files if is_named_like_a_mask(file) and _holds_labels(file)}
    # An overlay is a picture, and is known by what it was drawn from.
    overlays = {file for file in files if last_word_of(file) == "overlay"}
    names = {image_name_of(file) for file in files if file not in overlays}
    others |= {file for file in overlays if image_name_of(file) in names}
    return [file for file in files if file not in others], [file for file in files if file in others]


def _holds_labels(file: NamedFile) -> bool:
    """Labels are few, or lie in patches of one value. A camera's noise leaves few neighbours equal."""
    try:
        if is_slide(file.path):
            return False
        values = np.atleast_3d(read_raster(file.path, 0).values)
    except CytosegError:
        return False  # Whoever reads it as a picture will say why that fails.
    rows = values[:: -(-len(values) // _ROWS_SAMPLED), :, :3]
    packed = rows @ 65536.0 ** np.arange(rows.shape[2])
    levels, counts = np.unique(packed, return_counts=True)
    if len(levels) <= _MOST_CLASS_LEVELS:
        return True
    same = np.pad(packed[:, 1:] == packed[:, :-1], ((0, 0), (1, 1)))
    # Without the commonest value, as overexposed glass is flat too.
    return bool((same[:, 1:] | same[:, :-1])[packed != levels[counts.argmax()]].mean() > _LEAST_FLAT)
