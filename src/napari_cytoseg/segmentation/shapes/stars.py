"""Outlines given by their distance from a centre along evenly spaced rays (Schmidt et al., MICCAI 2018).

Points are (x, y), with pixel centres at whole numbers.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from napari_cytoseg.core.threads import in_bands, kernel, subkernel

RAYS = 48
_BULGE_SHARPNESS = 5
_AT_ONCE, _BAND = 1024, 128


@cache
def directions(count: int) -> np.ndarray:
    """(count, 2) unit vectors."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


def snapped(points: np.ndarray) -> np.ndarray:
    """To 16ths of a pixel, which float32 holds exactly. A cell then looks the same from any window.

    The networks work in bytes, so the least difference in what they see could move an outline by a pixel.
    """
    return (np.rint(points * 16) / 16).astype(np.float32)


class Stars(NamedTuple):
    centers: np.ndarray
    """(N, 2), and `snapped`."""
    radii: np.ndarray
    """(N, rays) float32."""

    @classmethod
    def around(cls, centers: np.ndarray, corners: np.ndarray, rays: int = RAYS) -> Self:
        """Of (N, corners, 2) polygons, to their furthest crossing of each ray."""
        centers = snapped(centers)
        offsets = np.ascontiguousarray(corners - centers[:, None], np.float32)
        radii = np.full((len(centers), rays), 0.5, np.float32)
        xs, ys = directions(rays).T.copy()
        _furthest_crossings(offsets, xs, ys, radii)
        return cls(centers, radii)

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
        offsets = self.radii[:, None] * (np.float32(margin) * directions(self.radii.shape[1]).T.copy())
        low, high = (
            np.floor(self.centers + offsets.min(axis=2)),
            np.floor(self.centers + offsets.max(axis=2)) + 2,
        )
        return (
            np.stack([low[:, 1], high[:, 1], low[:, 0], high[:, 0]], axis=1)
            .clip(0, np.repeat(shape[:2], 2))
            .astype(np.int64)
        )

    def corners(self) -> np.ndarray:
        """(N, rays, 2)."""
        return self.centers[:, None] + self.radii[..., None] * directions(self.radii.shape[1])

    def closed(self) -> np.ndarray:
        """The radii and then the first two again, which `relative_distances` takes."""
        return np.concatenate([self.radii, self.radii[:, :2]], axis=1)

    def sizes(self) -> np.ndarray:
        """The radius of a disc of the same area."""
        return np.sqrt(np.square(self.radii).mean(axis=1))

    def recentered(self) -> "Stars":
        """The same outlines, seen from their centroids."""
        shifts = self.radii**3 @ directions(self.radii.shape[1]) / np.square(self.radii).sum(axis=1)[:, None]
        moved = Stars.around(2 / 3 * shifts, self.radii[..., None] * directions(self.radii.shape[1]))
        return Stars(self.centers + moved.centers, moved.radii)


@kernel
def _furthest_crossings(corners: np.ndarray, xs: np.ndarray, ys: np.ndarray, radii: np.ndarray) -> None:
    for i in range(len(corners)):
        for corner in range(corners.shape[1]):
            ax, ay = corners[i, corner - 1, 0], corners[i, corner - 1, 1]
            bx, by = corners[i, corner, 0], corners[i, corner, 1]
            for ray in range(len(xs)):
                before, after = ax * ys[ray] - ay * xs[ray], bx * ys[ray] - by * xs[ray]
                if before * after <= 0 and before != after:
                    radii[i, ray] = max(radii[i, ray], (ax * by - ay * bx) / (before - after))


@subkernel
def relative_distances(closed: np.ndarray, xs: np.ndarray, ys: np.ndarray, count: int) -> None:
    """Turn the first `xs` of points, which are given from a star's centre, into distances: 1 on the outline.

    The `ys` are lost. The first loop is vectorised, which looking up a radius would prevent.
    """
    rays = np.float32(len(closed) - 2)
    for k in range(count):
        x, y = xs[k], ys[k]
        across, down = abs(x), abs(y)
        slope = min(across, down) / (max(across, down) + np.float32(1e-9))
        # The arctangent to within 0.004 radians, in turns.
        turn = slope * (np.float32(0.125) + np.float32(0.0435) * (np.float32(1) - slope))
        turn = np.float32(0.25) - turn if down > across else turn
        turn = np.float32(0.5) - turn if x < 0 else turn
        xs[k], ys[k] = np.sqrt(x * x + y * y), (np.float32(1) - turn if y < 0 else turn) * rays
    for k in range(count):
        ray = np.uint32(np.int32(ys[k]))
        first, second = closed[ray], closed[np.uint32(ray + 1)]
        xs[k] /= first + (ys[k] - np.float32(ray)) * (second - first)


@kernel
def _paint(
    centers: np.ndarray,
    closed: np.ndarray,
    boxes: np.ndarray,
    order: np.ndarray,
    distances: np.ndarray,
    owners: np.ndarray,
) -> None:
    width = owners.shape[1]
    xs, ys = np.empty(width + _AT_ONCE, np.float32), np.empty(width + _AT_ONCE, np.float32)
    for i in order:
        left, count, number = np.uint64(boxes[i, 2]), np.uint64(boxes[i, 3] - boxes[i, 2]), np.int32(i + 1)
        rows = _AT_ONCE // (boxes[i, 3] - boxes[i, 2] + 1) + 1
        for top in range(boxes[i, 0], boxes[i, 1], rows):
            bottom, dx = min(top + rows, boxes[i, 1]), np.float32(boxes[i, 2]) - centers[i, 0]
            for y in range(top, bottom):
                first, dy = np.uint64(y - top) * count, np.float32(y) - centers[i, 1]
                for x in range(count):
                    xs[first + x], ys[first + x] = dx + np.float32(np.int32(x)), dy
            relative_distances(closed[i], xs, ys, (bottom - top) * np.int64(count))
            for y in range(top, bottom):
                first, nearest, own = np.uint64(y - top) * count, distances[y], owners[y]
                for x in range(count):
                    new, old = xs[first + x], nearest[left + x]
                    own[left + x] = number if new < max(old, np.float32(1)) else own[left + x]
                    nearest[left + x] = min(old, new)


def paint_stars(stars: Stars, shape: tuple[int, ...], margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's least relative distance, up to `margin`, and its star from 1 if it is nearer than that.

    Where outlines overlap, the smaller is on top.
    """
    distances, owners = np.full(shape, margin, np.float32), np.zeros(shape, np.int32)
    boxes, order = stars.boxes(shape, margin), np.argsort(-stars.sizes(), kind="stable")
    closed = stars.closed()

    def paint(start: int, stop: int) -> None:
        cut = boxes.copy()
        cut[:, :2] = boxes[:, :2].clip(start, stop)
        _paint(stars.centers, closed, cut, order[cut[order, 0] < cut[order, 1]], distances, owners)

    in_bands(paint, shape[0], _BAND)
    return distances, owners


def star_masks(stars: Stars, boxes: np.ndarray) -> Iterator[np.ndarray]:
    """For each outline, the pixels of its box that lie within it."""
    centers, closed = stars.centers - boxes[:, [2, 0]].astype(np.float32), stars.closed()
    boxes = boxes - boxes[:, [0, 0, 2, 2]]
    for row, shape in zip(np.arange(len(boxes))[:, None], boxes[:, 1::2].tolist(), strict=True):
        distances = np.ones(shape, np.float32)
        _paint(centers, closed, boxes, row, distances, np.empty(shape, np.int32))
        yield distances < 1
