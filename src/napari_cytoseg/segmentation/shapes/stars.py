"""Outlines given by their distance from a centre along evenly spaced rays (Schmidt et al., MICCAI 2018).

Points are (x, y), with pixel centres at whole numbers.
"""

from typing import NamedTuple, Self

import numpy as np

from napari_cytoseg.core.threads import in_bands, kernel

RAYS = 48
_BULGE_SHARPNESS = 5


def directions(count: int) -> np.ndarray:
    """(count, 2) unit vectors."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


class Stars(NamedTuple):
    centers: np.ndarray
    """(N, 2) float32."""
    radii: np.ndarray
    """(N, rays) float32."""

    @classmethod
    def around(cls, centers: np.ndarray, corners: np.ndarray, rays: int = RAYS) -> Self:
        """Of (N, corners, 2) polygons, to their furthest crossing of each ray."""
        offsets = np.ascontiguousarray(corners - centers[:, None], np.float32)
        return cls(centers.astype(np.float32), _furthest_crossings(offsets, directions(rays)))

    def take(self, rows: np.ndarray) -> "Stars":
        return Stars(self.centers[rows], self.radii[rows])

    def replacing(self, rows: np.ndarray, others: "Stars") -> "Stars":
        centers, radii = self.centers.copy(), self.radii.copy()
        centers[rows], radii[rows] = others
        return Stars(centers, radii)

    def enlarged(self, factor: float) -> "Stars":
        """On a grid this many times as fine."""
        return Stars((self.centers + np.float32(0.5)) * factor - np.float32(0.5), self.radii * factor)

    def obeying(self, rows: np.ndarray, offsets: np.ndarray, are_inside: np.ndarray) -> "Stars":
        """Bulged or dented until each point, given from the centre of its row, lies on the right side."""
        radii, rays = self.radii.copy(), directions(self.radii.shape[1])
        for row, offset, is_inside in zip(rows, offsets, are_inside, strict=True):
            distance = max(float(np.hypot(*offset)), 1.0)
            slack = np.exp(_BULGE_SHARPNESS * (1 - rays @ offset / distance))
            if is_inside:
                radii[row] = np.maximum(radii[row], (1.03 * distance + 1) / slack)
            else:
                radii[row] = np.minimum(radii[row], max(0.97 * distance - 1, 0.5) * slack)
        return Stars(self.centers, radii)

    def boxes(self, shape: tuple[int, ...], margin: float = 1) -> np.ndarray:
        """Rows of top, bottom, left and right within a picture, around `margin` times each outline."""
        corners = Stars(self.centers, self.radii * np.float32(margin)).corners()
        low, high = np.floor(corners.min(axis=1)), np.floor(corners.max(axis=1)) + 2
        return (
            np.stack([low[:, 1], high[:, 1], low[:, 0], high[:, 0]], axis=1)
            .clip(0, np.repeat(shape[:2], 2))
            .astype(np.int64)
        )

    def corners(self) -> np.ndarray:
        """(N, rays, 2)."""
        return self.centers[:, None] + self.radii[..., None] * directions(self.radii.shape[1])

    def sizes(self) -> np.ndarray:
        """The radius of a disc of the same area."""
        return np.sqrt(np.square(self.radii).mean(axis=1))

    def recentered(self) -> "Stars":
        """The same outlines, seen from their centroids."""
        shifts = self.radii**3 @ directions(self.radii.shape[1]) / np.square(self.radii).sum(axis=1)[:, None]
        return Stars.around(self.centers + 2 / 3 * shifts, self.corners())


@kernel
def _furthest_crossings(corners: np.ndarray, rays: np.ndarray) -> np.ndarray:
    radii = np.full((len(corners), len(rays)), 0.5, np.float32)
    for i in range(len(corners)):
        for corner in range(corners.shape[1]):
            ax, ay = corners[i, corner - 1, 0], corners[i, corner - 1, 1]
            bx, by = corners[i, corner, 0], corners[i, corner, 1]
            for ray in range(len(rays)):
                before, after = ax * rays[ray, 1] - ay * rays[ray, 0], bx * rays[ray, 1] - by * rays[ray, 0]
                if before * after <= 0 and before != after:
                    radii[i, ray] = max(radii[i, ray], (ax * by - ay * bx) / (before - after))
    return radii


@kernel
def relative_distance(radii: np.ndarray, dx: np.float32, dy: np.float32) -> np.float32:
    """Of a point from a star's centre: 1 on the outline."""
    across, down = abs(dx), abs(dy)
    slope = min(across, down) / (max(across, down) + np.float32(1e-9))
    # The arctangent to within 0.004 radians, in turns.
    turn = slope * (np.float32(0.125) + np.float32(0.0435) * (np.float32(1) - slope))
    turn = np.float32(0.25) - turn if down > across else turn
    turn = np.float32(0.5) - turn if dx < 0 else turn
    place = (np.float32(1) - turn if dy < 0 else turn) * np.float32(len(radii))
    ray = np.uint32(min(int(place), len(radii) - 1))
    first, second = radii[ray], radii[np.uint32(ray + 1 if ray + 1 < len(radii) else 0)]
    return np.sqrt(dx * dx + dy * dy) / (first + (place - np.float32(ray)) * (second - first))


@kernel
def distances_in_row(radii: np.ndarray, dx: np.float32, dy: np.float32, out: np.ndarray) -> None:
    """The `relative_distance` of pixels side by side, of which the first is at this offset."""
    for x in range(len(out)):
        out[x] = relative_distance(radii, dx + np.float32(x), dy)


@kernel
def star_mask(center: np.ndarray, radii: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The pixels of a box that lie within one outline."""
    mask, row = np.empty((box[1] - box[0], box[3] - box[2]), np.bool_), np.empty(box[3] - box[2], np.float32)
    for y in range(len(mask)):
        distances_in_row(radii, np.float32(box[2] - center[0]), np.float32(box[0] + y - center[1]), row)
        for x in range(len(row)):
            mask[y, x] = row[x] < 1
    return mask


@kernel
def _paint(
    stars: Stars,
    boxes: np.ndarray,
    order: np.ndarray,
    distances: np.ndarray,
    owners: np.ndarray,
    start: int,
    stop: int,
) -> None:
    spare = np.empty(owners.shape[1], np.float32)
    for i in order:
        left, right = boxes[i, 2], boxes[i, 3]
        row, number = spare[: right - left], np.int32(i + 1)
        for y in range(max(boxes[i, 0], start), min(boxes[i, 1], stop)):
            distances_in_row(
                stars.radii[i],
                np.float32(left - stars.centers[i, 0]),
                np.float32(y - stars.centers[i, 1]),
                row,
            )
            nearest, own = distances[y, left:right], owners[y, left:right]
            for x in range(len(row)):
                own[x] = number if row[x] < max(nearest[x], np.float32(1)) else own[x]
                nearest[x] = min(nearest[x], row[x])


def paint_stars(stars: Stars, shape: tuple[int, ...], margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's least `relative_distance`, up to `margin`, and its star from 1 if it is nearer than that.

    Where outlines overlap, the smaller is on top.
    """
    distances, owners = np.full(shape, margin, np.float32), np.zeros(shape, np.int32)
    boxes, order = stars.boxes(shape, margin), np.argsort(-stars.sizes(), kind="stable")
    in_bands(lambda start, stop: _paint(stars, boxes, order, distances, owners, start, stop), shape[0], 64)
    return distances, owners
