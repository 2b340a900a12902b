"""From the loose shapes in another program's file to cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import numpy as np
import shapely

from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.layout import Layout, Position
from napari_cytoseg.formats.reading import AmbiguousError

Role = Literal["cells", "nuclei", "ignored", "searched"]
PlainRole = Literal["cells", "nuclei"]

_ROLE_WORDS: dict[str, Role] = {
    **dict.fromkeys(["cell", "cells", "cytoplasm"], "cells"),
    **dict.fromkeys(["nucleus", "nuclei"], "nuclei"),
    **dict.fromkeys(["ignore", "ignore*", "ignored"], "ignored"),
    "region*": "searched",
}
_HIGHEST_ID = 2**31 - 1
_ANYWHERE = Position()


@dataclass(frozen=True)
class Shape:
    area: Area
    role: Role | None
    id: int | None = None
    type: str = ""
    nucleus: Area | None = None
    position: Position = _ANYWHERE
    name: str | None = None
    """What it is called as a region, which may be "". An object that a program detected has None."""


def role_named(word: str) -> Role | None:
    return _ROLE_WORDS.get(word.strip().lower())


def on_plane(shapes: list[Shape], layout: Layout | None) -> list[Shape]:
    """The shapes that were drawn on the picture's plane. Without a `layout`, all of them."""
    if layout is None:
        return shapes
    positions = {shape.position for shape in shapes}
    if layout.plane is None:
        if len({layout.plane_key(at) for at in positions - {_ANYWHERE}}) > 1:
            raise CytosegError(
                "It outlines several planes of a stack: give the stack as the image, and choose with --plane."
            )
        return shapes
    shown = set(filter(layout.shows, positions))
    if shapes and not shown:
        raise CytosegError(f"It has no outlines on plane {layout.plane}: choose the plane that they are on.")
    return [shape for shape in shapes if shape.position in shown]


def assemble_cells(shapes: Sequence[Shape], outlines_are: PlainRole | None, skipped: int) -> Outlines:
    """Tie nuclei to cells, by id or else by overlap. `outlines_are` is the role of shapes that state none."""
    if skipped and not shapes:
        raise CytosegError("It holds only points, lines or text, which enclose no area.")
    if outlines_are is None and any(shape.role is None for shape in shapes):
        raise AmbiguousError(
            "It does not say what its shapes outline: give --outlines-are cells or --outlines-are nuclei."
        )
    shapes = [replace(s, id=None) if s.id is not None and not 0 < s.id <= _HIGHEST_ID else s for s in shapes]
    stated = {shape.id for shape in shapes}
    unused = (number for number in count(1) if number not in stated)

    cells: dict[int, CellOutline] = {}
    types: dict[int, str] = {}
    for shape in (shape for shape in shapes if (shape.role or outlines_are) == "cells"):
        number = next(unused) if shape.id is None or shape.id in cells else shape.id
        cells[number], types[number] = CellOutline(number, shape.area, shape.nucleus), shape.type
    nuclei = [shape for shape in shapes if (shape.role or outlines_are) == "nuclei"]
    for shape, owner in zip(nuclei, _owners(nuclei, list(cells.values())), strict=True):
        # A copied shape keeps its original's id, but no longer lies in that cell.
        is_copy = shape.id in cells and not cells[shape.id].extent.intersects(shape.area)
        number = (owner or next(unused)) if shape.id is None or is_copy else shape.id
        cell = cells.get(number, CellOutline(number))
        nucleus = shape.area if cell.nucleus is None else cell.nucleus.union(shape.area)
        cells[number], types[number] = replace(cell, nucleus=nucleus), types.get(number) or shape.type
    ignored = tuple(shape.area for shape in shapes if shape.role == "ignored")
    searched = tuple(shape.area for shape in shapes if shape.role == "searched")
    in_order = tuple(cells[number] for number in sorted(cells))
    named = {cell.id: types[cell.id] for cell in in_order if types[cell.id]}
    return Outlines(in_order, ignored, skipped + len(searched), searched, named)


def _owners(nuclei: Sequence[Shape], cells: Sequence[CellOutline]) -> Iterable[int]:
    """For each nucleus the id of the cell that covers over half of it, the nearest of several, or 0."""
    areas = np.array([shape.area for shape in nuclei], object)
    extents = np.array([cell.extent for cell in cells], object)
    nucleus, cell = shapely.STRtree(extents).query(areas, "intersects")
    share = shapely.area(shapely.intersection(areas[nucleus], extents[cell])) / shapely.area(areas[nucleus])
    distance = shapely.distance(shapely.centroid(areas[nucleus]), shapely.centroid(extents[cell]))
    owners = [0] * len(nuclei)
    for pair in np.lexsort((-distance, share.round(2))):
        if share[pair] > 0.5:
            owners[nucleus[pair]] = cells[cell[pair]].id
    return owners
