"""Cells as objects with their own outlines, which may overlap, and the label images derived from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from napari_cytoseg.cells.polygons import Area, paint_areas, trace_labels, valid_area
from napari_cytoseg.core.threads import in_parallel

# Fine enough that rounding a corner to it takes no side across a pixel's centre.
_CLIPPING_GRID = 1 / 64


@dataclass(frozen=True, slots=True)
class CellOutline:
    """One cell. At least one of `cell` and `nucleus` is present."""

    id: int
    """Positive, and unique in its image. It is the cell's number in label images."""
    cell: Area | None = None
    """The whole cell, nucleus included."""
    nucleus: Area | None = None
    """All of its nuclei and lobes."""

    @property
    def extent(self) -> Area:
        """The whole cell or, if that was not outlined, its nucleus."""
        return self.nucleus if self.cell is None else self.cell


@dataclass(frozen=True)
class Outlines:
    """What a file of outlines says about one image."""

    cells: tuple[CellOutline, ...] = ()
    ignored: tuple[Area, ...] = ()
    skipped: int = 0
    """How many of the file's shapes had no area, such as points and lines."""
    searched: tuple[Area, ...] = ()
    """The regions in which cells were looked for. If there are none, that was the whole image."""
    types: Mapping[int, str] = field(default_factory=dict)
    """By id, of the cells that have one."""
    colors: Mapping[str, tuple[int, int, int]] = field(default_factory=dict)
    """Of the types, as the screen shows them."""

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Outlines":
        """With `move` applied to the (N, 2) corners."""

        def each(areas: Sequence[Area | None]) -> tuple[Area, ...]:
            return tuple(shapely.transform(np.array(areas, object), move))

        parts = (each([getattr(cell, part) for cell in self.cells]) for part in ("cell", "nucleus"))
        cells = (replace(o, cell=c, nucleus=n) for o, c, n in zip(self.cells, *parts, strict=True))
        return replace(self, cells=tuple(cells), ignored=each(self.ignored), searched=each(self.searched))


def outlines_from_labels(cells: np.ndarray | None, nuclei: np.ndarray | None) -> tuple[CellOutline, ...]:
    """Outline numbered cells, numbered nuclei or both. A nucleus goes to the cell that covers most of it."""
    cell_areas = {} if cells is None else trace_labels(cells)
    if nuclei is not None and cells is not None:
        nuclei = _number_by_cell(nuclei, cells)
    nucleus_areas = {} if nuclei is None else trace_labels(nuclei)
    return tuple(
        CellOutline(number, cell_areas.get(number), nucleus_areas.get(number))
        for number in sorted(cell_areas.keys() | nucleus_areas.keys())
    )


def outlines_of_result(
    cells: np.ndarray, nuclei: np.ndarray, offset: tuple[int, int] = (0, 0)
) -> list[CellOutline]:
    """Smooth, of labels whose nuclei lie in their cells. A cell that is all nucleus is a nucleus alone."""
    inner = cells * (nuclei > 0)
    parts = [cells] if np.array_equal(inner, cells) else [cells, inner]
    traced = in_parallel(lambda labels: trace_labels(labels, offset, smooth=True), parts)
    wholes = np.array(list(traced[0].values()), object)
    inners = np.array([traced[-1].get(number) for number in traced[0]], object)
    wholes[shapely.equals_exact(wholes, inners)] = None
    # Where the two share a border, each was smoothed in its own way.
    paired = np.flatnonzero(shapely.is_geometry(wholes) & shapely.is_geometry(inners))
    for i in paired[~shapely.covers(wholes[paired], inners[paired])]:
        inners[i] = valid_area(shapely.intersection(wholes[i], inners[i], grid_size=_CLIPPING_GRID))
    return list(map(CellOutline, traced[0], wholes, inners))


def paint_cells(
    outlines: Sequence[CellOutline],
    cells: np.ndarray,
    nuclei: np.ndarray,
    offset: tuple[int, int],
    first: int = 1,
) -> None:
    """Fill in the cells' ids, and a number from `first` on for each lobe of their nuclei.

    Where cells overlap the smaller is on top, and none hides another's nucleus.
    """
    if not outlines:
        return
    for part in ("cell", "nucleus"):
        areas = [getattr(cell, part) for cell in outlines]
        order = [i for i in np.argsort(-shapely.area(areas), kind="stable") if areas[i] is not None]
        paint_areas(cells, [areas[i] for i in order], [outlines[i].id for i in order], offset)
    lobes = shapely.get_parts([cell.nucleus for cell in outlines])
    lobes = lobes[np.argsort(-shapely.area(lobes), kind="stable")]
    paint_areas(nuclei, lobes, range(first, first + len(lobes)), offset)


def _number_by_cell(nuclei: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Give each nucleus its cell's number, or an unused one if it lies mostly outside every cell."""
    inside = nuclei > 0
    numbers, which = np.unique(nuclei[inside], return_inverse=True)
    unused = int(cells.max(initial=0)) + 1
    pairs, counts = np.unique(
        which * unused + np.maximum(cells[inside], 0).astype(np.int64), return_counts=True
    )
    nucleus, cell = np.divmod(pairs[np.argsort(counts, kind="stable")], unused)
    owners = np.zeros(len(numbers), np.int64)
    # The largest overlap is assigned last, and stays.
    owners[nucleus] = cell
    owners[owners == 0] = unused + np.arange(np.count_nonzero(owners == 0))
    renumbered = np.zeros(nuclei.shape, np.int64)
    renumbered[inside] = owners[which]
    return renumbered
