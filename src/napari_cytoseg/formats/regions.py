"""The named parts of an image or a slide that somebody drew around."""

from pathlib import Path

import shapely

from napari_cytoseg.cells.polygons import Area, valid_area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.geojson_reading import geojson_shapes, load_geojson
from napari_cytoseg.formats.imagej import ROI_SUFFIXES, roi_shapes
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.reading import naming, reading


def read_regions(path: Path, layout: Layout) -> list[tuple[str, Area]]:
    """Each shape of a GeoJSON or ROI file, on any plane, with its name and less what it says to ignore."""
    if path.suffix.lower() in ROI_SUFFIXES:
        found = roi_shapes(path)
    else:
        with reading(path, "GeoJSON"), naming(path):
            found = geojson_shapes(load_geojson(path), None)
    ignored = shapely.union_all([shape.area for shape in found if shape and shape.role == "ignored"])
    shapes = [shape for shape in found if shape and shape.role != "ignored"]
    # QuPath exports the cells that it found together with the annotations that hold them.
    named = [(shape.name, shape.area) for shape in shapes if shape.name is not None]
    named = named or [("", shapely.union_all([shape.area for shape in shapes]))]
    parts = ((name, valid_area(area if ignored.is_empty else area - ignored)) for name, area in named)
    regions = [(name, shapely.transform(area, layout.to_upright)) for name, area in parts if area is not None]
    if not regions:
        raise CytosegError(f"{path} has no shape that encloses anything.")
    return regions
