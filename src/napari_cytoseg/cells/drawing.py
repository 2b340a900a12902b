"""Cells as lines: a layer of values for the viewer, and pictures for reports and exports."""

from collections.abc import Sequence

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
    _draw_links(lines, nucleus_links(cells.cells, cells.nuclei), NUCLEUS, thickness)
    if annotation.ignored:
        rows, columns = np.nonzero(covered(annotation.ignored, window))
        hatch = (rows - columns) % (10 * thickness) < thickness
        lines[rows[hatch], columns[hatch]] = IGNORED
        for area in annotation.ignored:
            _trace(lines, area, window, IGNORED, thickness)
    # A typed cell may lie outside the window, or have vanished with the last stroke.
    typed = {cell: name for cell, name in cells.attributes.get("type", {}).items() if name in types}
    values = {cell: FIRST_TYPE + types.index(name) % len(TYPE_COLORS) for cell, name in typed.items()}
    for cell in values.keys() & annotation.cells.keys():
        _trace(lines, annotation.cells[cell].extent, window, values[cell], thickness + 1)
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
    """A copy of an (H, W, 3) uint8 picture with the inner border of each cell and nucleus drawn.

    The picture shows the cells' arrays, or that `part` of them, at any size.
    """
    part, picture = part or Window.of(cells.window.shape), image.copy()
    reach = max(round(max(image.shape[:2]) / _PIXELS_A_THICKNESS), 1)
    rows = part.top + spread_over(part.height, image.shape[0])
    columns = part.left + spread_over(part.width, image.shape[1])
    types = cells.attributes.get("type", {})
    colors = {cell: cells.type_colors[name] for cell, name in types.items() if name in cells.type_colors}
    for cell, (window, mask, _) in cells.overlapping.items():
        y, x = rows - window.top, columns - window.left
        down, across = (
            slice(max(np.searchsorted(at, 0) - reach, 0), np.searchsorted(at, length) + reach)
            for at, length in zip((y, x), window.shape, strict=True)
        )
        alone = np.pad(mask, 1).take(y[down] + 1, 0, mode="clip").take(x[across] + 1, 1, mode="clip")
        picture[down, across][_inner_border(alone, reach)] = colors.get(cell, CLASS_COLORS[CYTOPLASM])
    whole, nuclei = (
        labels[part.slices] if part.shape == image.shape[:2] else labels[rows][:, columns]
        for labels in (cells.cells, cells.nuclei)
    )
    border = _inner_border(whole, reach)
    picture[border] = CLASS_COLORS[CYTOPLASM]
    picture[_inner_border(nuclei, reach)] = CLASS_COLORS[NUCLEUS]
    links = nucleus_links(cells.cells, cells.nuclei) + 0.5 - (part.left, part.top)
    _draw_links(
        picture, links * np.divide(image.shape[:2], part.shape)[::-1] - 0.5, CLASS_COLORS[NUCLEUS], reach
    )
    for color in set(colors.values()):
        picture[border & np.isin(whole, [cell for cell, own in colors.items() if own == color])] = color
    return picture


def _draw_links(canvas: np.ndarray, links: np.ndarray, color: int | tuple[int, ...], thickness: int) -> None:
    for ends in np.rint(links).astype(int).tolist():
        cv2.line(canvas, ends[0], ends[1], color, thickness + 1)
        for end in ends:
            cv2.circle(canvas, end, thickness + 2, color, cv2.FILLED)


def _inner_border(labels: np.ndarray, thickness: int) -> np.ndarray:
    border = np.zeros(labels.shape, bool)
    for reach in range(1, thickness + 1):
        for marks, numbers in ((border, labels), (border.T, labels.T)):
            differs = numbers[reach:] != numbers[:-reach]
            marks[reach:] |= differs
            marks[:-reach] |= differs
    return border & (labels > 0)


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


def _trace(lines: np.ndarray, area: Area, window: Window, value: int, thickness: int) -> None:
    corner = np.array((window.left, window.top)) + 0.5
    rings = shapely.get_rings(shapely.get_parts(area))
    points = [np.rint(shapely.get_coordinates(ring) - corner).astype(np.int32) for ring in rings]
    cv2.polylines(lines, points, True, value, thickness)
