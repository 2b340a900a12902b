"""One way in for whatever outlines an image's cells: label images, GeoJSON or ImageJ ROIs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from napari_cytoseg.cells.outlines import Outlines, outlines_from_labels
from napari_cytoseg.cells.polygons import valid_area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.formats.imagej import ROI_SUFFIXES, read_rois
from napari_cytoseg.formats.layout import Layout, MaskOrientation
from napari_cytoseg.formats.masks import check_size, read_objects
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
    orientation: MaskOrientation | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.outlines, self.cells, self.nuclei) if path is not None]

    def read(self, layout: Layout) -> Outlines:
        """The cells of the image that has this layout."""
        if self.outlines is not None:
            outlines = read_outlines(self.outlines, layout, self.outlines_are)
            if outlines.skipped and self.tell:
                self.tell(
                    f"Left out {outlines.skipped:,} of the shapes in {self.outlines}: "
                    "points, lines, text and search regions are not cells."
                )
            return outlines
        layout = replace(layout, masks=self.orientation)
        cells, nuclei = (
            None if path is None else check_size(path, read_objects(path, layout, kind), layout.shape)
            for kind, path in (("cells", self.cells), ("nuclei", self.nuclei))
        )
        return Outlines(outlines_from_labels(cells, nuclei))


def read_shapes(path: Path, outlines_are: PlainRole | None, layout: Layout | None = None) -> Outlines:
    """ROIs or GeoJSON, by the extension, in the file's own coordinates."""
    read = read_rois if path.suffix.lower() in ROI_SUFFIXES else read_geojson
    return read(path, outlines_are, layout)


def read_outlines(path: str | Path, layout: Layout, outlines_are: PlainRole | None = None) -> Outlines:
    """A file's shapes on the upright picture, with all that was not searched for cells as ignored."""
    outlines = read_shapes(Path(path), outlines_are, layout)
    if layout.orientation != 1:
        outlines = outlines.moved(layout.to_upright)
    height, width = layout.shape[:2]
    frame, extents = shapely.box(0, 0, width, height), np.array([c.extent for c in outlines.cells], object)
    on_image = shapely.intersects(extents, frame)
    if not on_image.all():
        raise CytosegError(
            f"{path} belongs to another image: {np.count_nonzero(~on_image)} of its {len(on_image)} outlines "
            f"lie outside this one's {width}×{height} pixels."
        )
    if not outlines.searched:
        return outlines
    searched = shapely.union_all(outlines.searched)
    shapely.prepare(searched)
    known = shapely.union_all([searched, *extents[~shapely.covers(searched, extents)]])
    unknown = valid_area(frame - known)
    return replace(outlines, ignored=(*outlines.ignored, *filter(None, [unknown])))
