"""Writing outlines as the GeoJSON that QuPath reads."""

import colorsys
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import shapely

from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.layout import Layout

Measurements = Mapping[int, Mapping[str, Any]]
"""A row of numbers for each cell's id."""

NUMBER = "cell"
"""The measurement that holds a cell's id. QuPath replaces a feature's own id unless it is a UUID."""

_IGNORE = {"name": "Ignore*", "color": (180, 180, 180)}
_NUMBERS = (float, int, np.number)


def write_geojson(
    path: str | Path,
    outlines: Outlines,
    measurements: Measurements | None = None,
    layout: Layout | None = None,
) -> None:
    write_features(path, feature_texts(outlines, measurements, layout))


def feature_texts(
    outlines: Outlines, measurements: Measurements | None = None, layout: Layout | None = None
) -> Iterator[bytes]:
    """With the `layout` of their image, outlines lie on its stored pixels and plane, as QuPath's do."""
    if layout is not None and layout.orientation != 1:
        outlines = outlines.moved(layout.to_stored)
    at = None if layout is None or layout.plane is None else layout.position
    for feature in _features(outlines, measurements or {}):
        for key in ("geometry", "nucleusGeometry"):
            if at is not None and key in feature:
                feature[key]["plane"] = {"c": -1, "z": at.z, "t": at.t}
        yield orjson.dumps(feature, option=orjson.OPT_SERIALIZE_NUMPY)


def with_properties(
    text: bytes, measurements: Mapping[str, Any], type_name: str, color: Sequence[int] | None
) -> bytes:
    """One of `feature_texts` for a cell that had no type, with a type and more measurements."""
    numbers = _finite(measurements)
    more = b"," + orjson.dumps(numbers)[1:] if numbers else b"}"
    typed = b',"classification":' + orjson.dumps(_classification(type_name, color)) if type_name else b""
    return text.removesuffix(b"}}}") + more + typed + b"}}"


def write_features(path: str | Path, texts: Iterable[bytes]) -> None:
    """A collection with a line for each feature, of which only one is held at a time."""
    with atomic_write(path) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for index, text in enumerate(texts):
            file.write((b",\n" if index else b"\n") + text)
        file.write(b"\n]}\n")


def _features(outlines: Outlines, measurements: Measurements) -> Iterator[dict[str, Any]]:
    cells = outlines.cells
    extents = _geometries([cell.extent for cell in cells])
    nuclei = _geometries([None if cell.cell is None else cell.nucleus for cell in cells])
    for cell, extent, nucleus in zip(cells, extents, nuclei, strict=True):
        feature = {"type": "Feature", "geometry": extent}
        if nucleus["coordinates"]:
            feature["nucleusGeometry"] = nucleus
        properties = _properties(cell, outlines, measurements.get(cell.id, {}))
        yield feature | {"properties": properties}
    for geometry in _geometries(outlines.ignored):
        properties = {"objectType": "annotation", "classification": _IGNORE}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _properties(cell: CellOutline, outlines: Outlines, row: Mapping[str, Any]) -> dict[str, Any]:
    properties: dict[str, Any] = {"objectType": "detection" if cell.cell is None else "cell"}
    if type_name := outlines.types.get(cell.id):
        properties["classification"] = _classification(type_name, outlines.colors.get(type_name))
    return properties | {"measurements": _finite(row) | {NUMBER: int(cell.id)}}


def _finite(row: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(v) for name, v in row.items() if isinstance(v, _NUMBERS) and math.isfinite(v)}


def _classification(name: str, color: Sequence[int] | None) -> dict[str, Any]:
    """Some releases of QuPath refuse the whole file if a class has no colour."""
    text = name.encode(errors="replace")
    shares = colorsys.hsv_to_rgb(zlib.crc32(text) / 2**32, 0.8, 0.9)
    return {"name": text.decode(), "color": color or [round(255 * share) for share in shares]}


def _geometries(areas: Sequence[Area | None]) -> list[dict[str, Any]]:
    """Many at once, with each ring as an array, since a slide has millions."""
    polygons, area_of = shapely.get_parts(np.array(areas, object), return_index=True)
    rings, polygon_of = shapely.get_rings(polygons, return_index=True)
    xy, ends = shapely.get_coordinates(rings), np.cumsum(shapely.get_num_coordinates(rings)).tolist()
    if (xy == np.rint(xy)).all() and (np.abs(xy) < 2**53).all():
        xy = xy.astype(np.int64)
    of_polygons: list[list[np.ndarray]] = [[] for _ in polygons]
    for index, start, end in zip(polygon_of.tolist(), [0, *ends], ends, strict=False):
        of_polygons[index].append(xy[start:end])
    of_areas: list[list[list[np.ndarray]]] = [[] for _ in areas]
    for index, polygon in zip(area_of.tolist(), of_polygons, strict=True):
        of_areas[index].append(polygon)
    return [
        {"type": "Polygon", "coordinates": parts[0]}
        if isinstance(area, shapely.Polygon) and parts
        else {"type": "MultiPolygon", "coordinates": parts}
        for area, parts in zip(areas, of_areas, strict=True)
    ]
