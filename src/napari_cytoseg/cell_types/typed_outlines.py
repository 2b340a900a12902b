"""Outlines that have types, beside the cells that a model found on the same image."""

from typing import NamedTuple

from napari_cytoseg.cell_types.clicks import cell_at
from napari_cytoseg.cells.cells import Cells


class TypedCell(NamedTuple):
    id: int
    type: str
    found: int
    """The id of the found cell in its place, or 0."""


def types_of(cells: Cells) -> dict[int, str]:
    """By id, of the cells that are there and have a type."""
    types = {**cells.annotation.types, **cells.attributes.get("type", {})}
    is_there = cells.annotation.cells.keys() | cells.proposed.keys() if types else ()
    return {cell: name for cell, name in types.items() if name and cell in is_there}


def typed_cells(typed: Cells, found: Cells) -> list[TypedCell]:
    """Each is looked for as by a click inside its nucleus, so two outlines of one cell need not agree."""
    cells = []
    for cell, name in types_of(typed).items():
        outline = typed.outline(cell)
        inside = (outline.extent if outline.nucleus is None else outline.nucleus).representative_point()
        cells.append(TypedCell(cell, name, cell_at(found, inside.y, inside.x)))
    return cells
