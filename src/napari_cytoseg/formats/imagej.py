"""Outlines as ImageJ's ROI files and ROI sets."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from napari_cytoseg.cells.outlines import Outlines
from napari_cytoseg.cells.polygons import Area, valid_area
from napari_cytoseg.core.classes import CLASS_COLORS, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.layout import Layout, Position
from napari_cytoseg.formats.limits import MAX_ARCHIVE_BYTES, MAX_POLYGONS, check_limit, count_in_file
from napari_cytoseg.formats.reading import naming, reading
from napari_cytoseg.formats.shapes import PlainRole, Shape, assemble_cells, on_plane, role_named

ROI_SUFFIXES = (".roi", ".zip")

_COLORS = {"cell": CLASS_COLORS[CYTOPLASM], "nucleus": CLASS_COLORS[NUCLEUS], "ignore": (128, 128, 128)}
_ZIP_ENTRY = b"PK\x01\x02"
_MOVE_TO, _LINE_TO, _CLOSE = 0, 1, 4
# The format's bounds and point count are 16-bit.
_LARGEST = 32_767
_LEAST_SPLINE_POINTS, _MOST_SPLINE_POINTS = 100, 100_000


def write_rois(path: str | Path, outlines: Outlines, layout: Layout | None = None) -> None:
    """A ROI set with entries named `cell-0007`, `nucleus-0007` and `ignore-0001`.

    With the `layout` of their image, they lie on its stored pixels and on its plane, as ImageJ's do.
    """
    if layout is not None and layout.orientation != 1:
        outlines = outlines.moved(layout.to_stored)
    at = Position() if layout is None else layout.position
    parts = [("ignore", number, area) for number, area in enumerate(outlines.ignored, 1)]
    for cell in outlines.cells:
        parts += [("cell", cell.id, cell.cell), ("nucleus", cell.id, cell.nucleus)]
    with (
        atomic_write(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for role, number, area in parts:
            if area is None:
                continue
            if max(map(abs, area.bounds)) >= _LARGEST:
                raise CytosegError(f"Cannot write {path}: ROIs end at {_LARGEST:,} pixels, so use GeoJSON.")
            roi = _roi(area)
            roi.name, roi.stroke_color = f"{role}-{number:04}", bytes([255, *_COLORS[role]])
            if role != "ignore" and (type_name := outlines.types.get(number)):
                roi.props = f"type: {' '.join(type_name.splitlines())}\n"
                if type_name in outlines.colors:
                    roi.stroke_color = bytes([255, *outlines.colors[type_name]])
            if at.page is not None:
                roi.position = at.page + 1
            elif at.z is not None and at.t is not None:
                roi.z_position, roi.t_position = at.z + 1, at.t + 1
            archive.writestr(f"{roi.name}.roi", roi.tobytes())


def read_rois(
    path: str | Path, outlines_are: PlainRole | None = None, layout: Layout | None = None
) -> Outlines:
    """Read a `.roi` file or a set. `outlines_are` is for ROIs whose names do not say what they outline."""
    path = Path(path)
    shapes = roi_shapes(path)
    with naming(path):
        return assemble_cells(on_plane(list(filter(None, shapes)), layout), outlines_are, shapes.count(None))


def roi_shapes(path: Path) -> list[Shape | None]:
    """Each ROI's shape, or None if it has no area."""
    with reading(path, "an ImageJ ROI or ROI set"), naming(path):
        try:
            return [_shape(ImagejRoi.frombytes(content)) for content in _contents(path)]
        except NotImplementedError:
            raise CytosegError(
                "It has curved composite shapes: in ImageJ, make them polygons first."
            ) from None


def _contents(path: Path) -> Iterator[bytes]:
    check_limit(path, path.stat().st_size, MAX_ARCHIVE_BYTES, "bytes")
    if path.suffix.lower() == ".roi":
        yield path.read_bytes()
        return
    check_limit(path, count_in_file(path, _ZIP_ENTRY), MAX_POLYGONS, "entries")
    with zipfile.ZipFile(path) as archive:
        entries = [
            e for e in archive.infolist() if re.search(r"(^|/)[^./][^/]*\.roi$", e.filename, re.IGNORECASE)
        ]
        check_limit(path, sum(entry.file_size for entry in entries), MAX_ARCHIVE_BYTES, "bytes unpacked")
        if archive.infolist() and not entries:
            raise CytosegError("It is an archive with no ROIs in it.")
        for entry in entries:
            with archive.open(entry) as file:
                yield file.read(entry.file_size)


def _roi(area: Area) -> ImagejRoi:
    rings = [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(shapely.get_parts(area))]
    if len(rings) == 1 and len(rings[0]) < _LARGEST:
        is_whole = not (rings[0] % 1).any()
        roi = ImagejRoi.frompoints(rings[0].astype(np.int32) if is_whole else rings[0], name="")
        roi.roitype = ROI_TYPE.POLYGON
        roi.options &= ROI_OPTIONS.SUB_PIXEL_RESOLUTION
        return roi
    steps = [
        np.append(np.column_stack([[_MOVE_TO] + [_LINE_TO] * (len(ring) - 1), ring]), _CLOSE)
        for ring in rings
    ]
    path = np.concatenate(steps).astype(np.float32)
    left, top, right, bottom = map(round, area.bounds)
    return ImagejRoi(
        roitype=ROI_TYPE.RECT,
        left=left,
        top=top,
        right=right,
        bottom=bottom,
        multi_coordinates=path,
        shape_roi_size=len(path),
    )


def _shape(roi: ImagejRoi) -> Shape | None:
    area = _area(roi)
    if area is None:
        return None
    word = re.match(r"[a-zA-Z]*", roi.name)
    ours = re.fullmatch(r"(?:cell|nucleus)-(\d{4,10})", roi.name)
    type_name = re.search(r"^type: (.*)$", roi.props, re.MULTILINE)
    role = role_named(word[0] if word else "")
    # ImageJ counts from 1, and 0 stands for every plane.
    z, t, page = (
        index - 1 if index > 0 else None for index in (roi.z_position, roi.t_position, roi.position)
    )
    position = Position(page=page) if z is None and t is None else Position(z, t)
    number, name = (int(ours[1]), None) if ours else (None, roi.name.strip())
    return Shape(area, role, number, type_name[1] if type_name else "", None, position, name)


def _spline(knots: np.ndarray) -> np.ndarray:
    """The file holds only the knots. ImageJ draws a closed cubic, spaced by the roots of their distances."""
    from scipy.interpolate import CubicSpline

    closed = np.vstack([knots, knots[:1]]).astype(float)
    lengths = np.hypot(*np.diff(closed, axis=0).T)
    along = np.append(0, np.cumsum(np.maximum(np.sqrt(lengths), 1e-3)))
    count = int(np.clip(lengths.sum() / 2, _LEAST_SPLINE_POINTS, _MOST_SPLINE_POINTS))
    return CubicSpline(along, closed, bc_type="periodic")(np.linspace(0, along[-1], count)[:-1])


def _area(roi: ImagejRoi) -> Area | None:
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return None
    if roi.composite or roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        is_spline = roi.options & ROI_OPTIONS.SPLINE_FIT and not roi.composite
        corners = [ring for ring in roi.coordinates(multi=True) if len(ring) > 2]
        rings = [shapely.Polygon(_spline(ring) if is_spline else ring) for ring in corners]
        # ImageJ fills by the even-odd rule: a ring inside another is a hole.
        drawn = rings[0] if len(rings) == 1 else shapely.MultiPolygon(rings)
        return valid_area(shapely.make_valid(drawn, method="linework"))
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return None
    corner, size = np.array([roi.left, roi.top]), np.array([roi.right - roi.left, roi.bottom - roi.top])
    if roi.subpixelrect:
        corner, size = np.array([roi.xd, roi.yd]), np.array([roi.widthd, roi.heightd])
    if roi.roitype == ROI_TYPE.OVAL:
        circle = shapely.Point(0.5, 0.5).buffer(0.5, quad_segs=32)
        return valid_area(shapely.transform(circle, lambda xy: corner + size * xy))
    box, radius = shapely.box(*corner, *(corner + size)), min(roi.rounded_rect_arc_size, *(0.99 * size)) / 2
    return valid_area(box.buffer(-radius).buffer(radius) if radius > 0 else box)
