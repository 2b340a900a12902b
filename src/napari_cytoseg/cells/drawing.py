"""Cells as lines: a layer of values for the viewer, and pictures for reports and exports."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import shapely

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.nucleus_links import nucleus_links
from napari_cytoseg.cells.polygons import Area, covered
from napari_cytoseg.core.classes import CLASS_COLORS, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.threads import in_bands, kernel
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.labels import boxes_of
from napari_cytoseg.imaging.scaling import spread_over

IGNORED, GESTURE, FIRST_TYPE = 4, 5, 6
TYPE_COLORS = (
    (230, 60, 0),
    (0, 110, 255),
    (255, 0, 200),
    (0, 230, 255),
    (255, 150, 0),
    (140, 255, 0),
    (255, 255, 255),
    (120, 60, 0),
    (0, 0, 0),
)
OUTLINE_COLORS = {
    # Darker than the brush, or a thin line would vanish on blue-green cytoplasm.
    CYTOPLASM: tuple(round(0.65 * channel) for channel in CLASS_COLORS[CYTOPLASM]),
    NUCLEUS: CLASS_COLORS[NUCLEUS],
    IGNORED: (70, 70, 70),
    GESTURE: (255, 40, 40),
    **dict(enumerate(TYPE_COLORS, FIRST_TYPE)),
}
# Outlines thicken with a picture, so that they still show when it is fitted to a screen.
_PIXELS_A_THICKNESS = 1200


def draw_outlines(cells: Cells, types: Sequence[str], thickness: int = 1) -> np.ndarray:
    """Border pixels of cells and nuclei, as keys of `OUTLINE_COLORS`. A typed cell has its type's."""
    typed = {cell: name for cell, name in cells.attributes.get("type", {}).items() if name in types}
    values = {cell: FIRST_TYPE + types.index(name) % len(TYPE_COLORS) for cell, name in typed.items()}
    return _lines(cells, values, thickness)


def _lines(cells: Cells, values: Mapping[int, int], thickness: int) -> np.ndarray:
    """Cells that have one of the `values` get a bolder line of it."""
    annotation, window = cells.annotation, cells.window
    lines = np.zeros(window.shape, np.uint8)
    for part, mask, _ in cells.overlapping.values():
        around = part.grown(1).overlap(Window.of(window.shape))
        alone = np.zeros(around.shape, np.int32)
        alone[part.within(around)] = mask
        _mark_borders(alone, lines[around.slices], np.uint8(CYTOPLASM), 0, around.height)
    flat = (cells.cells, np.uint8(CYTOPLASM)), (cells.nuclei, np.uint8(NUCLEUS))

    def mark(start: int, stop: int) -> None:
        for labels, value in flat:
            _mark_borders(labels, lines, value, start, stop)

    in_bands(mark, window.height, 1024)
    if thickness > 1:
        lines = cv2.dilate(lines, np.ones((thickness, thickness), np.uint8))
    _draw_links(lines, nucleus_links(cells.cells, cells.nuclei), thickness)
    if annotation.ignored:
        rows, columns = np.nonzero(covered(annotation.ignored, window))
        hatch = (rows - columns) % (10 * thickness) < thickness
        lines[rows[hatch], columns[hatch]] = IGNORED
        for area in annotation.ignored:
            draw_area(lines, area, window, IGNORED, thickness)
    # A typed cell may lie outside the window, or have vanished with the last stroke.
    for cell in values.keys() & annotation.cells.keys():
        draw_area(lines, annotation.cells[cell].extent, window, values[cell], thickness + 1)
    proposed = sorted(values.keys() & cells.proposed.keys())
    for cell, border in zip(proposed, cell_borders(cells, proposed), strict=True):
        cv2.polylines(lines, border, True, values[cell], thickness + 1)
    return lines


def cell_borders(
    cells: Cells, ids: Sequence[int], corner: tuple[int, int] = (0, 0)
) -> list[list[np.ndarray]]:
    """Each whole cell's closed lines, as (x, y) of its last pixels, with the arrays' first at `corner`."""
    boxes = cells.proposed if cells.proposed.keys() >= set(ids) else boxes_of(cells.cells)

    def border(cell: int) -> list[np.ndarray]:
        patch = cells.overlapping.get(cell)
        window = Window.around(boxes[cell]) if patch is None else patch.window
        mask = cells.cells[window.slices] == cell if patch is None else patch.cell
        offset = int(window.left + corner[1]), int(window.top + corner[0])
        lines, _ = cv2.findContours(
            mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset
        )
        return [line[:, 0] for line in lines]

    return list(map(border, ids))


def draw_overlay(image: np.ndarray, cells: Cells, part: Window | None = None) -> np.ndarray:
    """A copy of an (H, W, 3) uint8 picture with the outlines of the cells and nuclei on it.

    The picture shows the cells' arrays, or that `part` of them, at any size.
    """
    thickness = max(round(max(image.shape[:2]) / _PIXELS_A_THICKNESS), 1)
    by_name = {name: value for value, name in enumerate(cells.type_colors, FIRST_TYPE)}
    values = {
        cell: by_name[name] for cell, name in cells.attributes.get("type", {}).items() if name in by_name
    }
    lines = _lines(_resampled(cells, part or Window.of(cells.window.shape), image.shape), values, thickness)
    palette = np.zeros((FIRST_TYPE + len(by_name), 3), np.uint8)
    for value, color in (*CLASS_COLORS.items(), *enumerate(cells.type_colors.values(), FIRST_TYPE)):
        palette[value] = color
    picture, is_line = image.copy(), lines > 0
    picture[is_line] = palette[lines[is_line]]
    return picture


def _resampled(cells: Cells, part: Window, shape: tuple[int, ...]) -> Cells:
    """A part of them, at the size of a picture."""
    rows, columns = (
        part.top + spread_over(part.height, shape[0]),
        part.left + spread_over(part.width, shape[1]),
    )
    whole, nuclei = (
        np.ascontiguousarray(
            labels[part.slices] if part.shape == shape[:2] else labels[rows][:, columns], np.int32
        )
        for labels in (cells.cells, cells.nuclei)
    )
    masks = {}
    for cell, (window, mask, _) in cells.overlapping.items():
        y, x = rows - window.top, columns - window.left
        box = slice(*np.searchsorted(y, (0, window.height))), slice(*np.searchsorted(x, (0, window.width)))
        if (shown := mask[np.ix_(y[box[0]], x[box[1]])]).any():
            masks[cell] = Window.around(box), shown
    boxes = boxes_of(whole) if cells.type_colors else {}
    boxes |= {cell: window.slices for cell, (window, _) in masks.items()}
    return Cells.from_labels(whole, nuclei, lambda: masks, boxes=boxes)


def _draw_links(lines: np.ndarray, links: np.ndarray, thickness: int) -> None:
    for ends in np.rint(links).astype(int).tolist():
        cv2.line(lines, ends[0], ends[1], NUCLEUS, thickness + 1)
        for end in ends:
            cv2.circle(lines, end, thickness + 2, NUCLEUS, cv2.FILLED)


@kernel
def _mark_borders(labels: np.ndarray, lines: np.ndarray, value: np.uint8, start: int, stop: int) -> None:
    """Mark the last pixel inside each object, in these rows.

    Two neighbours share one line, so only borders with the background are drawn from both sides.
    """
    height, width = labels.shape
    for y in range(start, stop):
        above, row, below, marks = labels[max(y - 1, 0)], labels[y], labels[min(y + 1, height - 1)], lines[y]
        for x in range(width):
            label = row[x]
            if label > 0 and (
                below[x] != label
                or row[min(x + 1, width - 1)] != label
                or above[x] == 0
                or row[max(x - 1, 0)] == 0
            ):
                marks[x] = value


def draw_area(lines: np.ndarray, area: Area, window: Window, value: int, thickness: int) -> None:
    """Its borders, on an array of the `window`'s pixels."""
    corner = np.array((window.left, window.top)) + 0.5
    rings = shapely.get_rings(shapely.get_parts(area))
    points = [np.rint(shapely.get_coordinates(ring) - corner).astype(np.int32) for ring in rings]
    cv2.polylines(lines, points, True, value, thickness)
