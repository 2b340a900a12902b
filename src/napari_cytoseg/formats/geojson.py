"""Outlines as the GeoJSON that QuPath reads and writes."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import shapely

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.limits import MAX_GEOJSON_BYTES, MAX_POLYGONS, check_limit, count_in_file
from napari_cytoseg.formats.outlines import CellOutline, Outlines
from napari_cytoseg.formats.polygons import Area, valid_area
from napari_cytoseg.formats.reading import naming, reading
from napari_cytoseg.formats.shapes import PlainRole, Role, Shape, assemble_cells, role_named

Measurements = Mapping[int, Mapping[str, Any]]
"""A row of numbers for each cell's id."""

# QuPath replaces a feature's own id unless it is a UUID, but keeps measurements.
_ID = "cell"
_IGNORE = "Ignore*"
_NUMBERS = (float, int, np.number)
_FARTHEST = 1e8


def from_geojson(data: Any, outlines_are: PlainRole | None = None) -> Outlines:
    """Read a collection, a list of features or one feature.

    `outlines_are` says what plain annotations outline. Without it, those beside cells or detections are
    taken as the regions that were searched, and skipped.
    """
    features = data if isinstance(data, list) else data.get("features", [data])
    shapes: list[Shape] = []
    for number, feature in enumerate(features, 1):
        try:
            shapes += filter(None, [_shape(feature, outlines_are)])
        except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
            raise CytosegError(f"Feature {number} has no valid geometry: {_cause(error)}.") from None
    if outlines_are is None and any(shape.role in ("cells", "nuclei") for shape in shapes):
        shapes = [shape for shape in shapes if shape.role]
    return assemble_cells(shapes, outlines_are, skipped=len(features) - len(shapes))


def write_geojson(path: str | Path, outlines: Outlines, measurements: Measurements | None = None) -> None:
    write_features(path, feature_texts(outlines, measurements))


def feature_texts(outlines: Outlines, measurements: Measurements | None = None) -> Iterator[bytes]:
    for feature in _features(outlines, measurements or {}):
        yield orjson.dumps(feature, option=orjson.OPT_SERIALIZE_NUMPY)


def write_features(path: str | Path, texts: Iterable[bytes]) -> None:
    """A collection with a line for each feature, of which only one is held at a time."""
    with atomic_write(path) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for index, text in enumerate(texts):
            file.write((b",\n" if index else b"\n") + text)
        file.write(b"\n]}\n")


def read_geojson(path: str | Path, outlines_are: PlainRole | None = None) -> Outlines:
    path = Path(path)
    with reading(path, "GeoJSON"):
        check_shape_count(path)
        with naming(path):
            try:
                return from_geojson(json.loads(path.read_bytes()), outlines_are)
            except json.JSONDecodeError as error:
                raise CytosegError(f"It is cut short or is not JSON, at line {error.lineno}.") from None


def check_shape_count(path: Path) -> None:
    check_limit(path, path.stat().st_size, MAX_GEOJSON_BYTES, "bytes")
    check_limit(path, count_in_file(path, b'"geometry"'), MAX_POLYGONS, "shapes")


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return (
        str(error)[:80]
        if isinstance(error, ValueError | shapely.errors.ShapelyError)
        else "it is not GeoJSON"
    )


def _features(outlines: Outlines, measurements: Measurements) -> Iterator[dict[str, Any]]:
    cells = outlines.cells
    extents = _geometries([cell.extent for cell in cells])
    nuclei = _geometries([None if cell.cell is None else cell.nucleus for cell in cells])
    for cell, extent, nucleus in zip(cells, extents, nuclei, strict=True):
        feature = {"type": "Feature", "geometry": extent}
        if nucleus["coordinates"]:
            feature["nucleusGeometry"] = nucleus
        yield feature | {"properties": _properties(cell, measurements.get(cell.id, {}))}
    for geometry in _geometries(outlines.ignored):
        properties = {"objectType": "annotation", "classification": {"name": _IGNORE}}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _properties(cell: CellOutline, row: Mapping[str, Any]) -> dict[str, Any]:
    numbers = {name: float(v) for name, v in row.items() if isinstance(v, _NUMBERS) and math.isfinite(v)}
    properties: dict[str, Any] = {"objectType": "detection" if cell.cell is None else "cell"}
    if cell.type:
        properties["classification"] = {"name": cell.type.encode(errors="replace").decode()}
    return properties | {"measurements": numbers | {_ID: int(cell.id)}}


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


def _shape(feature: dict[str, Any], outlines_are: PlainRole | None) -> Shape | None:
    area = _area(feature["geometry"] if feature.get("type", "Feature") == "Feature" else feature)
    if area is None:
        return None
    properties = feature.get("properties") or {}
    name = _class_name(properties.get("classification"))
    # Before version 0.3, QuPath kept the kind of object in the id.
    kind = str(properties.get("objectType") or properties.get("object_type") or feature.get("id")).lower()
    nucleus = _area(feature.get("nucleusGeometry"))
    measurements = properties.get("measurements")
    number = measurements.get(_ID) if isinstance(measurements, dict) else None
    found = re.fullmatch(r"([0-9]+)(\.0)?", str(number))
    number = int(found[1]) if found else None
    role: Role | None
    if nucleus is not None or kind in ("cell", "pathcellobject"):
        role = "cells"
    elif kind == "detection" and number is not None:
        role = "nuclei"
    elif role := role_named(name):
        name = ""
    elif kind in ("detection", "pathdetectionobject"):
        role = outlines_are or "nuclei"
    return Shape(area, role, number, name, nucleus)


def _class_name(classification: Any) -> str:
    if isinstance(classification, dict):
        classification = classification.get("names") or classification.get("name")
    names: Iterable[Any] = classification if isinstance(classification, list) else [classification or ""]
    return " ".join(": ".join(map(str, names)).split())


def _area(geometry: dict[str, Any] | None) -> Area | None:
    if geometry is None:
        return None
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        return valid_area(shapely.geometry.shape(geometry))
    nested = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    parts = [[np.array(ring, float)[:, :2] for ring in rings if len(ring) > 2] for rings in nested]
    if not all((np.abs(ring) < _FARTHEST).all() for rings in parts for ring in rings):
        raise ValueError("a coordinate is not a number, or lies beyond any image")
    polygons = [shapely.Polygon(rings[0], rings[1:]) for rings in parts if rings]
    return valid_area(polygons[0] if len(polygons) == 1 else shapely.MultiPolygon(polygons))
