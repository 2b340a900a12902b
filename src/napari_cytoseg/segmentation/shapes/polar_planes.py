"""The planes of a polar view, and the kernels that fill them. A plane holds one ray after another."""

import numpy as np

from napari_cytoseg.core.threads import kernel, subkernel
from napari_cytoseg.segmentation.shapes.evidence import (
    CODES_A_UNIT,
    CYTOPLASM,
    EVEN_BYTES,
    NUCLEUS,
    ZERO_CODE,
)
from napari_cytoseg.segmentation.shapes.stars import relative_distances

PLANES = 16
# The first six are sampled from the pyramid, whose colours then become a density and two hues.
DENSITY, REDDER, BLUER = range(3)
_DARKER, _OTHER_HUE, OWN_NUCLEUS, _OTHER_NUCLEUS, OWN_OUTLINE = range(NUCLEUS + 1, NUCLEUS + 6)
_COVERED, _CROWDED, RADIUS, _OUTSIDE, HINT = range(OWN_OUTLINE + 1, PLANES)
OUTSIDE = -1
_ZERO, _HALF, _ONE, _TWO, _FINE = np.array([0, 0.5, 1, 2, 256], np.float32)
_NEXT, _EIGHT, _BYTE = np.array([1, 8, 255], np.uint64)
# A neighbour is felt up to this many times as far out as its outline.
FELT = np.float32(1.5)

Word = np.uint64


@subkernel
def _snapped(offset: np.float32) -> np.float32:
    """To 256ths of a pixel, so that adding it to a star's centre rounds nothing."""
    return np.rint(offset * _FINE) / _FINE


@subkernel
def _blended(a: Word, b: Word, c: Word, d: Word, right: Word, below: Word) -> Word:
    """Bilinear means of the even bytes of four corners. The means and the two offsets are in 256ths."""
    both = right * below >> _EIGHT
    upper = (np.uint64(256) + both - right - below) * (a & EVEN_BYTES) + (right - both) * (b & EVEN_BYTES)
    return upper + (below - both) * (c & EVEN_BYTES) + both * (d & EVEN_BYTES)


@kernel
def sample_pyramid(
    codes: np.ndarray,
    centers: np.ndarray,
    rays: np.ndarray,
    rings: np.ndarray,
    levels: np.ndarray,
    planes: np.ndarray,
) -> None:
    """The pyramid at each point of some views. Each ring of a view has a column in two tables.

    `rings` holds its radius, and its level's scale, last row and last column. `levels` is the pyramid's.
    """
    count, points = np.uint64(rings.shape[2]), planes.shape[2]
    places, corners = np.empty(2 * points, np.uint64), np.empty(4 * points, np.uint64)
    xs, ys = places[:points], places[points:]
    for n in range(len(planes)):
        x0, y0 = centers[n, 0] + _HALF, centers[n, 1] + _HALF
        for ray in range(len(rays)):
            first, across, down = np.uint64(ray) * count, rays[ray, 0], rays[ray, 1]
            for ring in range(count):
                radius, scale = rings[n, 0, ring], rings[n, 1, ring]
                x = min(max(x0 * scale + _snapped(radius * scale * across) - _HALF, _ZERO), rings[n, 3, ring])
                y = min(max(y0 * scale + _snapped(radius * scale * down) - _HALF, _ZERO), rings[n, 2, ring])
                xs[first + ring], ys[first + ring] = np.int32(x * _FINE), np.int32(y * _FINE)
        # This loop only reads, so that many reads are under way at once.
        for ray in range(len(rays)):
            for ring in range(count):
                k, width = np.uint64(ray) * count + ring, levels[n, 2, ring]
                at = levels[n, 0, ring] + (ys[k] >> _EIGHT) * width + (xs[k] >> _EIGHT)
                for corner, place in enumerate((at, at + _NEXT, at + width, at + width + _NEXT)):
                    corners[np.uint64(4) * k + np.uint64(corner)] = codes[place]
        for i in range(points):
            a, b, c, d = corners[4 * i], corners[4 * i + 1], corners[4 * i + 2], corners[4 * i + 3]
            right, below = xs[i] & _BYTE, ys[i] & _BYTE
            xs[i] = _blended(a, b, c, d, right, below)
            ys[i] = _blended(a >> _EIGHT, b >> _EIGHT, c >> _EIGHT, d >> _EIGHT, right, below)
        for plane in range(NUCLEUS + 1):
            sums = places[plane % 2 * points :]
            for i in range(points):
                code = np.float32(np.int32(sums[i] >> 16 * (plane // 2) & np.uint64(0xFFFF)))
                planes[n, plane, i] = (code / _FINE - np.float32(ZERO_CODE)) / np.float32(CODES_A_UNIT)


@subkernel
def _compare_with_own(planes: np.ndarray, owners: np.ndarray, rings: int) -> None:
    """Give colours against that of the cytoplasm nearest to the centre, so that any stain will do."""
    total, density, red, blue = np.float32(1e-6), _ZERO, _ZERO, _ZERO
    for k in range(len(owners)):
        r, g, b = planes[0, k], planes[1, k], planes[2, k]
        planes[DENSITY, k], planes[REDDER, k], planes[BLUER, k] = (r + g + b) / np.float32(3), r - g, b - g
    for start in range(0, len(owners), rings):
        say = _ONE
        for k in range(np.uint64(start), np.uint64(start + rings)):
            if owners[k] == 0:
                weight = say * min(max(planes[CYTOPLASM, k] + _HALF, np.float32(0.05)), _ONE)
                total, density = total + weight, density + weight * planes[DENSITY, k]
                red, blue = red + weight * planes[REDDER, k], blue + weight * planes[BLUER, k]
                say *= np.float32(0.75)
    density, red, blue = density / total, red / total, blue / total
    for k in range(len(owners)):
        planes[_DARKER, k] = _TWO * (planes[DENSITY, k] - density)
    for k in range(len(owners)):
        r, b = _TWO * (planes[REDDER, k] - red), _TWO * (planes[BLUER, k] - blue)
        planes[REDDER, k], planes[BLUER, k], planes[_OTHER_HUE, k] = r, b, np.sqrt(r * r + b * b - r * b)


@kernel
def mark_nuclei(
    nuclei: np.ndarray,
    frame: tuple[int, ...],
    cell_of: np.ndarray,
    beliefs: np.ndarray,
    cells: np.ndarray,
    centers: np.ndarray,
    rays: np.ndarray,
    radii: np.ndarray,
    planes: np.ndarray,
    owners: np.ndarray,
) -> None:
    """`frame` has the corner of `nuclei`, and then the height and width of the whole field."""
    top, left, height, width = frame
    rows, columns = np.uint64(nuclei.shape[0]), np.uint64(nuclei.shape[1])
    for n in range(len(planes)):
        for ray in range(len(rays)):
            for ring in range(radii.shape[1]):
                x = centers[n, 0] + _snapped(rays[ray, 0] * radii[n, ring]) + _HALF
                y = centers[n, 1] + _snapped(rays[ray, 1] * radii[n, ring]) + _HALF
                row, column = np.uint64(np.int64(y) - top), np.uint64(np.int64(x) - left)
                k = np.uint64(ray * radii.shape[1] + ring)
                if not (0 < x < np.float32(width) and 0 < y < np.float32(height)):
                    planes[n, _OUTSIDE, k], owners[n, k] = _ONE, OUTSIDE
                elif row < rows and column < columns and nuclei[row, column]:
                    owner = owners[n, k] = cell_of[nuclei[row, column]]
                    if owner == cells[n] + 1:
                        planes[n, OWN_NUCLEUS, k] = _ONE
                    elif owner:
                        planes[n, _OTHER_NUCLEUS, k] = _HALF + beliefs[owner - 1]
        _compare_with_own(planes[n], owners[n], radii.shape[1])


@kernel
def draw_outlines(
    closed: np.ndarray,
    pairs: np.ndarray,
    facts: np.ndarray,
    rays: np.ndarray,
    radii: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Each of `pairs` is a view and an outline that it may see.

    Its `facts` are the outline's x and y from the view's centre, how far it is felt, and the belief in it,
    which is negative for the cell's own.
    """
    rings, points = np.uint64(radii.shape[1]), planes.shape[2]
    xs, ys = np.empty(points, np.float32), np.empty(points, np.float32)
    crossing = np.empty(len(rays), np.uint64)
    for pair in range(len(pairs)):
        n, x, y, felt, belief = pairs[pair, 0], facts[pair, 0], facts[pair, 1], facts[pair, 2], facts[pair, 3]
        count = 0
        for ray in range(len(rays)):
            across, down, first = rays[ray, 0], rays[ray, 1], np.uint64(count) * rings
            along = min(max(x * across + y * down, _ZERO), radii[n, -1])
            if (along * across - x) ** 2 + (along * down - y) ** 2 < felt * felt:
                for ring in range(rings):
                    xs[first + ring] = across * radii[n, ring] - x
                    ys[first + ring] = down * radii[n, ring] - y
                crossing[count] = ray
                count += 1
        relative_distances(closed[pairs[pair, 1]], xs, ys, count * radii.shape[1])
        for i in range(count):
            first, k = np.uint64(i) * rings, crossing[i] * rings
            plane, weight = (OWN_OUTLINE, _ONE) if belief < 0 else (_COVERED, belief)
            for ring in range(rings):
                inside = min(max(_HALF + np.float32(5) * (_ONE - xs[first + ring]), _ZERO), _ONE)
                planes[n, plane, k + ring] += weight * inside
            for ring in range(rings if belief > 0 else np.uint64(0)):
                crowded = belief * (FELT - xs[first + ring])
                planes[n, _CROWDED, k + ring] = max(planes[n, _CROWDED, k + ring], crowded)
