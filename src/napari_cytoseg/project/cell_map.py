"""The cells on show: the model's proposal with an annotation laid over it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np
import shapely
from shapely.affinity import translate

from napari_cytoseg.cells.measuring import measure_cells
from napari_cytoseg.cells.outlines import CellOutline, Outlines, outlines_of_result, paint_cells
from napari_cytoseg.cells.polygons import Area, area_mask, paint_areas, trace_mask
from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.threads import in_parallel, once
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.glass import glass_color, sample_pixels
from napari_cytoseg.project.annotation import Annotation

if TYPE_CHECKING:
    import pandas as pd

Box = tuple[slice, slice]

# A proposed cell gives way when this much of its nucleus lies where a hand has been. It is above one half,
# so that a corrected cell does not take with it a neighbour that retraining has fused to it.
_CLAIMED_SHARE = 0.6
# How far cytoplasm may lie from its nucleus, in widths of the nucleus.
_CELL_REACH = 6


@dataclass(frozen=True, eq=False)
class CellMap:
    """Flat label images of a window. `cells` holds lasting cell ids, `nuclei` a number for each nucleus."""

    window: Window
    cells: np.ndarray
    nuclei: np.ndarray
    proposed: Mapping[int, Box] = field(default_factory=dict)
    """The cells that are the model's, each with the part of the arrays that holds it."""
    annotation: Annotation = field(default_factory=Annotation)
    glass: Sequence[float] | None = None
    """What optical density is measured against: the model's glass or, with none, the brightest pixels."""
    taught: tuple[int, ...] = tuple(CLASS_NAMES)
    """The classes that the model knows, if there is one."""

    def __len__(self) -> int:
        return len(self.proposed) + len(self.annotation.cells)

    @property
    def classes(self) -> np.ndarray:
        """Class values, with ignored areas unknown."""
        classes = np.full(self.cells.shape, BACKGROUND, np.uint8) + (self.cells > 0) + (self.nuclei > 0)
        if self.annotation.ignored:
            classes[covered(self.annotation.ignored, self.window)] = UNPAINTED
        return classes

    @property
    def overlapping(self) -> list[CellOutline]:
        """The cells that the flat labels do not show whole."""
        return [cell for group in self._overlapping_groups for cell in group]

    @once
    def _overlapping_groups(self) -> list[list[CellOutline]]:
        return _overlapping_groups(list(self.annotation.cells.values()))

    @once
    def highest_nucleus(self) -> int:
        return int(self.nuclei.max())

    @once
    def usual_nucleus_radius(self) -> float | None:
        """That of the nucleus that a typical nucleus pixel lies in, so that specks do not count."""
        step = 1 + max(self.nuclei.shape) // 700
        numbers = self.nuclei[::step, ::step]
        numbers = numbers[numbers > 0]
        return step * math.sqrt(np.median(np.bincount(numbers)[numbers]) / np.pi) if len(numbers) else None

    @once
    def _looked_for(self) -> set[int]:
        """Outlines of nuclei alone would otherwise give an N:C ratio of 1, and of cells alone one of 0."""
        annotation = self.annotation
        classes = set(self.taught if annotation.origin == "corrected" else CLASS_NAMES)
        if not self.proposed:
            if all(cell.cell is None for cell in annotation.cells.values()):
                classes.discard(CYTOPLASM)
            elif all(cell.nucleus is None for cell in annotation.cells.values()):
                classes.discard(NUCLEUS)
        return classes

    def proposed_under(self, area: Area) -> list[int]:
        """The model's cells that have a pixel in `area`."""
        box, mask = area_mask(translate(area, -self.window.left, -self.window.top), self.window.shape)
        return [cell for cell in np.unique(self.cells[box][mask]).tolist() if cell in self.proposed]

    def free_around(self, area: Area, spare: np.ndarray) -> Area | None:
        """The patch of `spare` pixels, outside every cell, that lies in or beside `area`."""
        reach = round(_CELL_REACH * math.sqrt(area.area))
        x, y = map(round, area.centroid.coords[0])
        around = Window(y - reach, x - reach, 2 * reach, 2 * reach).overlap(self.window)
        near = around.within(self.window)
        patches = cv2.connectedComponents(((spare[near] > 0) & (self.cells[near] == 0)).view(np.uint8))[1]
        touched = patches[covered([area.buffer(2)], around) & (patches > 0)]
        return trace_mask(patches == np.bincount(touched).argmax(), around[:2]) if len(touched) else None

    def outline(self, cell: int) -> CellOutline:
        if cell in self.annotation.cells:
            return self.annotation.cells[cell]
        box = self.proposed[cell]
        corner = (self.window.top + box[0].start, self.window.left + box[1].start)
        mine = self.cells[box] == cell
        nucleus = mine & (self.nuclei[box] > 0)
        whole = None if np.array_equal(mine, nucleus) else trace_mask(mine, corner)
        return CellOutline(cell, whole, trace_mask(nucleus, corner))

    def outlines(self) -> Outlines:
        """Every cell as an object, the model's included."""
        cells = list(self.annotation.cells.values())
        if self.proposed:
            found = outlines_of_result(self.cells, self.nuclei, self.window[:2])
            cells += [cell for cell in found if cell.id in self.proposed]
        return Outlines(tuple(sorted(cells, key=lambda cell: cell.id)), self.annotation.ignored)

    def measure(self, image: np.ndarray, pixel_size: float | None) -> "pd.DataFrame":
        """A row for each cell, with its type and verdict. Overlapping cells are each measured whole.

        `image` is the window's pixels, but positions are those in the whole image.
        """
        import pandas as pd

        annotation = self.annotation
        glass = glass_color(sample_pixels(image)) if self.glass is None else np.array(self.glass)
        tables = [
            measure_cells(image, *_flatten(group, self.window), pixel_size, glass, self._looked_for)
            for group in self._overlapping_groups
        ]
        tables.append(measure_cells(image, self.cells, self.nuclei, pixel_size, glass, self._looked_for))
        table = pd.concat(tables).drop_duplicates("cell").sort_values("cell", ignore_index=True)
        table = placed(table, self.window, pixel_size)
        ids = table["cell"].tolist()
        table["type"] = [annotation.cells[i].type if i in annotation.cells else "" for i in ids]
        table["verdict"] = [annotation.verdicts.get(i, "") for i in ids]
        return table


def placed(table: "pd.DataFrame", window: Window, pixel_size: float | None) -> "pd.DataFrame":
    """A table that was measured in `window`, with its cells' centres in the whole image."""
    x, y = table.filter(regex="^[xy]_").columns
    length = pixel_size or 1
    return table.assign(**{x: table[x] + window.left * length, y: table[y] + window.top * length})


def covered(areas: Sequence[Area], window: Window) -> np.ndarray:
    return paint_areas(np.zeros(window.shape, np.uint8), areas, 1, window[:2]).view(bool)


def compose(annotation: Annotation, proposal: CellMap | None, window: Window) -> CellMap:
    """The annotation's own cells and, if it follows the model, the proposed ones that they leave room for."""
    own = list(annotation.cells.values())
    if proposal is None:
        return CellMap(window, *_flatten(own, window), {}, annotation)
    if not annotation.follows_model:
        return CellMap(window, *_flatten(own, window), {}, annotation, proposal.glass, proposal.taught)
    if not (own or annotation.cleared or annotation.ignored):
        return replace(proposal, annotation=annotation)

    claimed = [*filter(None, (area for c in own for area in (c.cell, c.nucleus))), *annotation.cleared]
    unwanted = covered([*claimed, *annotation.ignored], window)
    cells, nuclei = in_parallel(np.copy, (proposal.cells, proposal.nuclei))
    proposed = dict(proposal.proposed)
    for cell, box in proposal.proposed.items():
        if cell in annotation.cells or unwanted[box].any():
            mine = cells[box] == cell
            core = mine & (nuclei[box] > 0)
            if (
                cell in annotation.cells
                or unwanted[box][core if core.any() else mine].mean() >= _CLAIMED_SHARE
            ):
                cells[box][mine] = nuclei[box][mine] = 0
                del proposed[cell]
    for labels in (cells, nuclei):
        paint_areas(labels, claimed, 0, window[:2])
    _paint(own, cells, nuclei, window, proposal.highest_nucleus + 1)
    return CellMap(window, cells, nuclei, proposed, annotation, proposal.glass, proposal.taught)


def _flatten(outlines: Sequence[CellOutline], window: Window) -> tuple[np.ndarray, np.ndarray]:
    cells, nuclei = np.zeros(window.shape, np.int32), np.zeros(window.shape, np.int32)
    _paint(outlines, cells, nuclei, window)
    return cells, nuclei


def _paint(
    outlines: Sequence[CellOutline], cells: np.ndarray, nuclei: np.ndarray, window: Window, first: int = 1
) -> None:
    """Cells by id, and nuclei with a number for each lobe, from `first` on."""
    if outlines:
        paint_cells(cells, outlines, window[:2])
        lobes = shapely.get_parts([cell.nucleus for cell in outlines])
        lobes = lobes[np.argsort(-shapely.area(lobes), kind="stable")]
        paint_areas(nuclei, lobes, range(first, first + len(lobes)), window[:2])


def _overlapping_groups(cells: list[CellOutline]) -> list[list[CellOutline]]:
    """The cells that overlap any other, in groups within which none do."""
    extents = np.array([cell.extent for cell in cells], object)
    first, second = shapely.STRtree(extents).query(extents, "intersects")
    first, second = first[first != second], second[first != second]
    overlap = ~shapely.touches(extents[first], extents[second])
    neighbours: dict[int, set[int]] = {}
    for one, other in zip(first[overlap].tolist(), second[overlap].tolist(), strict=True):
        neighbours.setdefault(one, set()).add(other)
    groups: list[set[int]] = []
    for index, near in neighbours.items():
        if (group := next((group for group in groups if group.isdisjoint(near)), None)) is None:
            groups.append(group := set())
        group.add(index)
    return [[cells[index] for index in group] for group in groups]
