"""One way in for whatever outlines an image's cells: label images, GeoJSON or ImageJ ROIs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.formats.imagej import read_rois
from napari_cytoseg.formats.masks import check_size, read_objects
from napari_cytoseg.formats.outlines import Outlines, outlines_from_labels
from napari_cytoseg.formats.shapes import PlainRole


@dataclass(frozen=True)
class CellFiles:
    """Either a file of outlines, or label images that number cells, nuclei or both."""

    outlines: Path | None = None
    cells: Path | None = None
    nuclei: Path | None = None
    outlines_are: PlainRole | None = None
    tell: Callable[[str], object] | None = None
    """Hears of shapes that are left out."""

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.outlines, self.cells, self.nuclei) if path is not None]

    def read(self, shape: tuple[int, ...]) -> Outlines:
        """The cells of an image of this shape."""
        if self.outlines is not None:
            outlines = read_outlines(self.outlines, shape, self.outlines_are)
            if outlines.skipped and self.tell:
                self.tell(
                    f"Left out {outlines.skipped:,} of the shapes in {self.outlines}: "
                    "points, lines, text and search regions are not cells."
                )
            return outlines
        cells, nuclei = (
            None if path is None else check_size(path, read_objects(path), shape)
            for path in (self.cells, self.nuclei)
        )
        return Outlines(outlines_from_labels(cells, nuclei))


def read_shapes(path: Path, outlines_are: PlainRole | None) -> Outlines:
    """ROIs or GeoJSON, by the extension."""
    return (read_rois if path.suffix.lower() in (".roi", ".zip") else read_geojson)(path, outlines_are)


def read_outlines(
    path: str | Path, shape: tuple[int, ...], outlines_are: PlainRole | None = None
) -> Outlines:
    """A file's shapes, which must lie on an image of this shape."""
    outlines = read_shapes(Path(path), outlines_are)
    on_image = shapely.intersects(
        [cell.extent for cell in outlines.cells], shapely.box(0, 0, shape[1], shape[0])
    )
    if not on_image.all():
        raise CytosegError(
            f"{path} belongs to another image: {np.count_nonzero(~on_image)} of its {len(on_image)} outlines "
            f"lie outside this one's {shape[1]}×{shape[0]} pixels."
        )
    return outlines
