"""Outlines from GeoJSON, in every form that QuPath's own reader takes."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_cytoseg.cells.outlines import Outlines
from napari_cytoseg.cells.polygons import Area, valid_area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.geojson import NUMBER
from napari_cytoseg.formats.layout import Layout, Position
from napari_cytoseg.formats.limits import MAX_GEOJSON_BYTES, MAX_POLYGONS, check_limit, count_in_file
from napari_cytoseg.formats.reading import naming, reading
from napari_cytoseg.formats.shapes import PlainRole, Role, Shape, assemble_cells, on_plane, role_named

_FARTHEST = 1e8
_PLAIN_POLYGON = re.compile(rb'(\{"type": ?"(?:Multi)?Polygon", ?"coordinates":[][0-9., ]*\})')


def read_geojson(
    path: str | Path, outlines_are: PlainRole | None = None, layout: Layout | None = None
) -> Outlines:
    path = Path(path)
    with reading(path, "GeoJSON"), naming(path):
        return from_geojson(load_geojson(path), outlines_are, layout)


def load_geojson(path: Path) -> Any:
    """A file's JSON, with its plain and valid polygons already made into areas.

    GEOS parses those three times as fast, without the GIL, and without a Python list for every corner.
    """
    check_limit(path, path.stat().st_size, MAX_GEOJSON_BYTES, "bytes")
    check_limit(path, count_in_file(path, b'"geometry"'), MAX_POLYGONS, "shapes")
    pieces = _PLAIN_POLYGON.split(path.read_bytes())
    areas = shapely.from_geojson(np.array(pieces[1::2], object), on_invalid="ignore")
    usable = shapely.is_valid(areas) & ~shapely.has_z(areas) & (shapely.bounds(areas) < _FARTHEST).all(axis=1)
    for index in np.flatnonzero(usable).tolist():
        pieces[2 * index + 1] = b'{"parsed area":%d}' % index
    try:
        return json.loads(
            b"".join(pieces), object_hook=lambda o: areas[o["parsed area"]] if "parsed area" in o else o
        )
    except json.JSONDecodeError as error:
        raise CytosegError(f"It is cut short or is not JSON, at line {error.lineno}.") from None


def from_geojson(data: Any, outlines_are: PlainRole | None = None, layout: Layout | None = None) -> Outlines:
    """Read a collection, a list of features or one feature.

    `outlines_are` says what plain annotations outline, and `layout` which plane is wanted.
    """
    found = geojson_shapes(data, outlines_are)
    shapes = list(filter(None, found))
    skipped = len(found) - len(shapes)
    if any(shape.position != Position() for shape in shapes):  # QuPath leaves its first plane unnamed.
        shapes = [replace(s, position=Position(s.position.z or 0, s.position.t or 0)) for s in shapes]
    shapes = on_plane(shapes, layout)
    kept = _with_search_regions(shapes, outlines_are)
    return assemble_cells(kept, outlines_are, skipped + len(shapes) - len(kept))


def geojson_shapes(data: Any, outlines_are: PlainRole | None) -> list[Shape | None]:
    """Each feature's shape, or None if it has no area."""
    features = data.get("features", [data]) if isinstance(data, dict) else data
    found: list[Shape | None] = []
    for number, feature in enumerate([features] if isinstance(features, Area) else features, 1):
        try:
            found += _shapes(feature, outlines_are)
        except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
            raise CytosegError(f"Feature {number} has no valid geometry: {_cause(error)}.") from None
    return found


def _with_search_regions(shapes: list[Shape], outlines_are: PlainRole | None) -> list[Shape]:
    """QuPath finds cells inside annotations, and exports those with them.

    Other plain annotations beside its cells are left out, unless `outlines_are` says what they outline.
    """
    plain = [shape for shape in shapes if shape.role is None]
    # A plain shape around a nucleus may be its cell, if the user says so.
    found = [s.area for s in shapes if s.role == "cells" or (s.role == "nuclei" and outlines_are != "cells")]
    if not plain or not found:
        return shapes
    tree = shapely.STRtree(found if outlines_are else shapely.point_on_surface(found))
    holders, held = tree.query([shape.area for shape in plain], "covers")
    # A ring around a few remarkable cells is not where all were looked for.
    is_search = 2 * len(set(held)) >= len(found)
    regions = [replace(plain[i], role="searched") for i in sorted(set(holders)) if is_search]
    others = [plain[i] for i in sorted(set(range(len(plain))) - set(holders)) if outlines_are]
    return [shape for shape in shapes if shape.role] + regions + others


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return (
        str(error)[:80]
        if isinstance(error, ValueError | shapely.errors.ShapelyError)
        else "it is not GeoJSON"
    )


def _shapes(feature: Any, outlines_are: PlainRole | None) -> Iterator[Shape | None]:
    """A feature's shape, or None if it has no area, and then those of the objects nested in it."""
    if isinstance(feature, Area) or feature.get("type", "Feature") != "Feature":
        feature = {"geometry": feature}
    properties = feature.get("properties") or {}
    area = _area(feature["geometry"])
    yield area and _shape(area, feature, properties, outlines_are)
    children = properties.get("childObjects", properties.get("children"))
    for child in children if isinstance(children, list) else ():
        yield from _shapes(child, outlines_are)


def _shape(
    area: Area, feature: dict[str, Any], properties: dict[str, Any], outlines_are: PlainRole | None
) -> Shape:
    # Before version 0.3, QuPath kept the kind of object in the id.
    kinds = (*map(properties.get, ("objectType", "object_type", "type")), feature.get("id"))
    kind = str(next(filter(None, kinds), "")).lower()
    name, number = _class_name(properties.get("classification")), _number(properties.get("measurements"))
    nucleus = _area(feature.get("nucleusGeometry"))
    role: Role | None
    if nucleus is not None or kind in ("cell", "pathcellobject"):
        role = "cells"
    elif kind == "detection" and number is not None:
        role = "nuclei"
    elif role := role_named(name):
        name = ""
    else:
        role = role_named(str(properties.get("name")))
        if role is None and kind in ("detection", "pathdetectionobject"):
            role = outlines_are or "nuclei"
    plane = None if isinstance(feature["geometry"], Area) else feature["geometry"].get("plane")
    position = Position(int(plane.get("z", 0)), int(plane.get("t", 0))) if plane else Position()
    is_object = nucleus is not None or kind in ("cell", "pathcellobject", "detection", "pathdetectionobject")
    label = " ".join(str(properties.get("name") or name).split())
    return Shape(area, role, number, name, nucleus, position, None if is_object else label)


def _number(measurements: Any) -> int | None:
    if isinstance(measurements, list):  # Before QuPath 0.4.
        measurements = {
            pair.get("name"): pair.get("value") for pair in measurements if isinstance(pair, dict)
        }
    number = measurements.get(NUMBER) if isinstance(measurements, dict) else None
    found = re.fullmatch(r"([0-9]+)(\.0)?", str(number))
    return int(found[1]) if found else None


def _class_name(classification: Any) -> str:
    """With its parents, as QuPath shows it: "Tumor: Positive"."""
    names = classification
    if isinstance(classification, dict):
        parent = _class_name(classification.get("parentClass"))
        names = classification.get("names") or [parent, classification.get("name")]
    return " ".join(": ".join(map(str, filter(None, names if isinstance(names, list) else [names]))).split())


def _area(geometry: Any) -> Area | None:
    if isinstance(geometry, Area):
        return geometry
    if geometry is None or geometry == {}:  # The root of QuPath's hierarchy has an empty one.
        return None
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        return valid_area(shapely.geometry.shape(geometry))
    nested = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    parts = [[np.array(ring, float)[:, :2] for ring in rings if len(ring) > 2] for rings in nested]
    if not all((np.abs(ring) < _FARTHEST).all() for rings in parts for ring in rings):
        raise ValueError("a coordinate is not a number, or lies beyond any image")
    polygons = [shapely.Polygon(rings[0], rings[1:]) for rings in parts if rings]
    return valid_area(polygons[0] if len(polygons) == 1 else shapely.MultiPolygon(polygons))
