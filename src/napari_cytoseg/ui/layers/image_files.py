"""What an image layer really shows, and whether that is its file's picture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from napari.layers import Image

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.project.record import Record, describe_file
from napari_cytoseg.project.source import ArraySource

SAMPLE_MARK = "cytoseg_sample"
"""In the metadata of our samples' layers. Its value is the strokes that come with the sample, or None."""
SAMPLE_CLICKS = "cytoseg_sample_clicks"
"""Beside the strokes: a row, a column and a type for some of the cells."""


@dataclass(frozen=True)
class IdentifiedImage:
    record: Record
    source: ArraySource
    correction: str = ""
    """Why the layer must be replaced by `source.data`, if it must."""


@dataclass(frozen=True)
class LayerSnapshot:
    """What a worker needs to know of a layer, which it may not touch."""

    name: str
    source: ArraySource
    is_misread: bool
    path: Path | None
    is_sample: bool

    @classmethod
    def of(cls, layer: Image) -> "LayerSnapshot":
        data = layer.data[0] if layer.multiscale else layer.data  # np.asarray would give the smallest level.
        # napari takes three channels for colour only above 30 pixels a side.
        is_tiny_color = not layer.rgb and len(data.shape) == 3 and data.shape[-1] in (3, 4)
        path = Path(layer.source.path) if layer.source.path else None
        source = ArraySource(data, bool(layer.rgb) or is_tiny_color)
        return cls(layer.name, source, is_tiny_color, path, SAMPLE_MARK in layer.metadata)

    def identify(self) -> IdentifiedImage:
        source = self.source
        planes = int(np.prod(source.stack_shape))
        pixels = None if source.is_windowed else source.read(0)
        correction = "napari took this small colour image for a stack." if self.is_misread else ""
        record = self._describe_file()
        if record and record.slide:
            # Another plugin may show a part of the file, or one of several planes.
            if record.shape == source.shape and planes == 1:
                return IdentifiedImage(record, source, correction)
        elif record:
            on_file = None if pixels is None else _read(record)
            if pixels is None or (
                on_file is not None and record.planes == planes and np.array_equal(on_file, pixels)
            ):
                record = record.model_copy(update={"shape": source.shape})
                return IdentifiedImage(record, source, correction)
            if on_file is not None and record.planes == 1 and self._is_as_napari_read_it():
                record = record.model_copy(update={"shape": on_file.shape[:2]})
                reason = "napari showed this file turned or in the wrong colours; that is corrected."
                return IdentifiedImage(record, ArraySource(on_file, True), reason)
        sample = np.ascontiguousarray(source.as_slide(0).sample if pixels is None else pixels)
        checksum = f"pixels:{source.shape}:{xxhash.xxh3_128_hexdigest(sample.data)}"
        record = Record(
            name=self.name, checksum=checksum, shape=source.shape, planes=planes, sample=self.is_sample
        )
        return IdentifiedImage(record, source, correction)

    def _describe_file(self) -> Record | None:
        try:
            return describe_file(self.path) if self.path and self.path.exists() else None
        except CytosegError:
            return None  # A format that only another plugin reads.

    def _is_as_napari_read_it(self) -> bool:
        """Pixels that the user has since changed are theirs, and are never replaced."""
        from napari_builtins.io import magic_imread

        try:
            return np.array_equal(magic_imread(str(self.path)), self.source.data)
        except (OSError, ValueError):
            return False


def _read(record: Record) -> np.ndarray | None:
    assert record.path is not None
    try:
        return read_image(record.path, 0)
    except CytosegError:
        return None
