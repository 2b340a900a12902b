"""How the light falls off across a picture, as seen on its bare glass."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander

from napari_cytoseg.core.threads import in_bands, kernel
from napari_cytoseg.imaging.fast_exp import decay

_DEGREE = 4
_POWERS = np.array([(y, x) for y in range(_DEGREE + 1) for x in range(_DEGREE + 1 - y)])
_QUADRATIC = _POWERS.sum(axis=1) <= 2
# A crop of one cell has too few blocks to tell its cytoplasm from shaded glass.
_BLOCKS, _SMALLEST_BLOCK, _FEWEST_BLOCKS = 300, 7, 120
# Logarithms of light: the least and the most shading, and how far from the fit a block of glass may lie.
_FAINTEST, _DEEPEST, _ON_GLASS = 0.04, 1.4, 0.015
_LEAST_GLASS, _MOST_BRIGHTER, _LEAST_SPREAD = 0.2, 0.05, 0.4
# The envelope has this share of the blocks under it.
_UNDER, _ROUNDS = 0.88, 12
# A lamp dims all colours nearly alike, and a stain does not.
_MOST_TINT = 0.5
_STIFF, _SUPPLE = 100.0, 3e-4
_BAND = 256


class Shading(NamedTuple):
    """The logarithm of each channel's light against the brightest glass, as a polynomial of the place."""

    terms: tuple[float, ...]
    dimmest: float
    """Where no glass was seen, the light is not taken to be less than this."""
    start: tuple[float, float]
    pitch: tuple[float, float]
    """The place of the first pixel, and the step to the next. The whole picture spans -1 to 1."""

    @classmethod
    def of(cls, small: np.ndarray, ignored: np.ndarray, step: int) -> Self | None:
        """From a picture that was shrunk by `step`. None if it is evenly lit, or shows too little glass."""
        places, colors = _brightest_of_blocks(small, ignored)
        if len(colors) < _FEWEST_BLOCKS:
            return None
        logs = np.log(colors + 1)
        grey = logs.mean(axis=1)
        dim, bright = np.sort(grey)[[len(grey) // 20, -len(grey) // 20]]
        if bright - dim < _FAINTEST / 2:
            return None
        down, across = (polyvander(axis, _DEGREE) for axis in places.T)
        basis = down[:, _POWERS[:, 0]] * across[:, _POWERS[:, 1]]
        if (is_glass := _on_envelope(basis, grey)) is None:
            return None
        terms = _fitted(basis, logs, is_glass, _SUPPLE)
        terms[0] -= (basis[is_glass] @ terms).max(axis=0)
        light = basis[is_glass] @ terms
        depth = -light.mean(axis=1).min()
        # How much of the fall each channel has. A camera's cast across the field has little effect on that.
        fall = light.mean(axis=1) - light.mean()
        if not _FAINTEST < depth < _DEEPEST or np.ptp(fall @ light) > _MOST_TINT * (fall @ fall):
            return None
        pitch = 2 / (np.array(small.shape[:2]) * step)
        return cls(
            tuple(terms.ravel().tolist()),
            float(-1.5 * depth),
            tuple((pitch / 2 - 1).tolist()),
            tuple(pitch.tolist()),
        )

    def moved(self, top: float, left: float, step: int = 1) -> Self:
        """For every `step`th row and column from this pixel on."""
        (y, x), (down, across) = self.start, self.pitch
        return self._replace(start=(y + top * down, x + left * across), pitch=(down * step, across * step))

    def evened(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 RGB as it would be if all of it were lit like the brightest glass."""
        rows, columns = (
            polyvander(start + pitch * np.arange(count), _DEGREE)
            for start, pitch, count in zip(self.start, self.pitch, pixels.shape, strict=False)
        )
        terms = np.zeros((_DEGREE + 1, _DEGREE + 1, 3))
        terms[*_POWERS.T] = np.reshape(self.terms, (-1, 3))
        along = (
            np.einsum("xj,ijc->ixc", columns, terms).reshape(_DEGREE + 1, -1).astype(np.float32, order="C")
        )
        flat, dimmest = np.ascontiguousarray(pixels).reshape(len(pixels), -1), np.float32(self.dimmest)
        out, rows = np.empty_like(flat), rows.astype(np.float32, order="C")
        in_bands(lambda a, b: _even(flat[a:b], rows[a:b], along, dimmest, out[a:b]), len(flat), _BAND)
        return out.reshape(pixels.shape)


@kernel
def _even(
    pixels: np.ndarray, rows: np.ndarray, along: np.ndarray, dimmest: np.float32, out: np.ndarray
) -> None:
    for y in range(len(out)):
        for x in range(out.shape[1]):
            light = np.float32(0)
            for power in range(_DEGREE + 1):
                light += rows[y, power] * along[power, x]
            value = np.float32(pixels[y, x]) / decay(-min(max(light, dimmest), np.float32(0)))
            out[y, x] = np.int32(min(value + np.float32(0.5), np.float32(255)))


def _brightest_of_blocks(small: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place and the colour of each block's brightest spot, which is glass if the block shows any."""
    side = max(round(np.sqrt(ignored.size / _BLOCKS)), _SMALLEST_BLOCK)
    down, across = (length // side for length in ignored.shape)
    smooth = cv2.blur(small, (3, 3))
    grey = cv2.cvtColor(smooth, cv2.COLOR_RGB2GRAY) * (cv2.dilate(ignored, None) == 0)
    top, left = (length % side // 2 for length in ignored.shape)
    blocks = grey[top : top + down * side, left : left + across * side].reshape(down, side, across, side)
    ys, xs = np.divmod(blocks.swapaxes(1, 2).reshape(down, across, side * side).argmax(axis=2), side)
    ys, xs = (
        (ys + top + side * np.arange(down)[:, None]).ravel(),
        (xs + left + side * np.arange(across)).ravel(),
    )
    seen = grey[ys, xs] > 0
    places = (np.column_stack([ys, xs]) + 0.5) / ignored.shape * 2 - 1
    return places[seen], smooth[ys, xs][seen].astype(float)


def _fitted(basis: np.ndarray, values: np.ndarray, weights: np.ndarray, stiffness: float) -> np.ndarray:
    """Weighted least squares, with the terms above the second degree held back."""
    weighted = basis.T * (weights / weights.sum())
    return np.linalg.solve(
        weighted @ basis + np.diag(np.where(_QUADRATIC, 1e-8, stiffness)), weighted @ values
    )


def _on_envelope(basis: np.ndarray, grey: np.ndarray) -> np.ndarray | None:
    """The blocks that lie on one smooth surface with the others under it, if that surface is a lamp's.

    Stain only darkens, so the surface is a high quantile's. It starts stiff, or it would sink into a clump.
    """
    weights = np.ones(len(grey))
    for _ in range(_ROUNDS):
        above = grey - basis @ _fitted(basis, grey, weights, _STIFF)
        weights = np.where(above > 0, _UNDER, 1 - _UNDER) / np.maximum(np.abs(above), _ON_GLASS / 3)
    for tolerance in _ON_GLASS * np.array([3, 2, 1.5, 1, 1]):
        if not (on := (above > -tolerance) & (above < 4 * _ON_GLASS)).any():
            return None
        above = grey - basis @ _fitted(basis, grey, on, _SUPPLE)
    on = np.abs(above) < _ON_GLASS
    # Glass is a level that many blocks share. The palest spots of tissue are only the tail of a spread.
    just_under = (above < -_ON_GLASS) & (above > -3 * _ON_GLASS)
    is_level = on.mean() > max(_LEAST_GLASS, 1.5 * just_under.mean())
    if not is_level or (above > 2 * _ON_GLASS).mean() > _MOST_BRIGHTER:
        return None
    places = basis[on][:, _POWERS.sum(axis=1) == 1]
    if np.linalg.eigvalsh(np.cov(places.T)).min() < _LEAST_SPREAD**2:
        return None
    # A lamp's light is a dome or a slope. A hollow is something that lies on the glass.
    terms = dict(zip(map(tuple, _POWERS.tolist()), _fitted(basis, grey, on, _STIFF), strict=True))
    curvature = np.linalg.eigvalsh([[terms[2, 0], terms[1, 1] / 2], [terms[1, 1] / 2, terms[0, 2]]])
    return on if curvature.max() < 0.01 + 0.15 * np.ptp(grey[on]) else None
