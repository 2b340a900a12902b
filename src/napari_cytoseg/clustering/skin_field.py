"""Where a dermoscopy image shows skin, and what colour healthy skin has there.

Images are CIELAB, at the working size of `lesion.find_lesion`, and lengths are pixels of that size.
"""

import cv2
import numpy as np

from napari_cytoseg.clustering.filters import opened

_DARK_SHARE_OF_BRIGHT = 0.3
_DIM_SHARE_OF_BRIGHT = 0.5
_SPECK = 7
_RIM_FADE = 16

_PATCH_CONTRAST = 20.0
_PATCH_EDGE = 4.0
_PATCH_GRAIN = 0.5
_PATCH_SOLIDITY = 0.75
_PATCH_OFF_CENTRE = 0.3
_WHITE = 95
_PIGMENT_HUES = (-50, 85)
_PIGMENT_CHROMAS = (10, 58)

# Colours further than this from the fitted skin soon stop counting towards it.
_SKIN_SPREAD = 4.0
_STIFFNESS = 0.02 * np.array([0, 1, 1, 0.1, 0.1])


def depth_in(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest one outside the mask. The frame is no border."""
    return np.minimum(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), sum(mask.shape))


def from_centre(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns from the image's middle, in half diagonals."""
    height, width = shape[:2]
    rows, columns = np.indices((height, width), np.float32)
    half = float(np.hypot(height, width)) / 2
    return (rows - (height - 1) / 2) / half, (columns - (width - 1) / 2) / half


def steepness(values: np.ndarray) -> np.ndarray:
    """The gradient's length, over all channels, in units a pixel."""
    squares = cv2.Sobel(values, -1, 1, 0) ** 2 + cv2.Sobel(values, -1, 0, 1) ** 2
    return np.sqrt(np.atleast_3d(squares).sum(axis=2)) / 8


def local_mean(values: np.ndarray, where: np.ndarray, sigma: float, damping: float = 1e-6) -> np.ndarray:
    """The Gaussian mean of the values in a mask. It fades to 0 where the mask's share is under `damping`."""
    weights = where.astype(np.float32)
    stack = cv2.merge([*(channel * weights for channel in cv2.split(values)), weights])
    # A wide blur loses nothing on a coarser grid.
    step = max(int(sigma / 2), 1)
    height, width = where.shape
    coarse = cv2.resize(stack, (-(-width // step), -(-height // step)), interpolation=cv2.INTER_AREA)
    *totals, share = cv2.split(cv2.GaussianBlur(coarse, (0, 0), sigma / step))
    return cv2.resize(cv2.merge([total / (share + damping) for total in totals]), (width, height))


def _brightness(rgb: np.ndarray) -> np.ndarray:
    return np.maximum.reduce(cv2.split(rgb))


def lens_opening(rgb: np.ndarray) -> np.ndarray:
    """All but the dark corners and bars. A lens is convex, so a dark lesion at the frame stays inside."""
    brightness = _brightness(rgb)
    bright = np.percentile(brightness[::2, ::2], 90)
    lit, well_lit = (
        opened((brightness > share * bright).view(np.uint8), _SPECK)
        for share in (_DARK_SHARE_OF_BRIGHT, _DIM_SHARE_OF_BRIGHT)
    )
    if not well_lit.any():
        return well_lit.view(bool)
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.fillConvexPoly(lit, cv2.convexHull(np.vstack(outlines)), 1)
    # Stray light can make the corners as bright as a lesion, but they lie further out than any well-lit skin.
    radius = np.hypot(*from_centre(lit.shape))
    return lit.view(bool) & (radius <= radius[well_lit.view(bool)].max())


def with_rim_lit(rgb: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """The image with the light given back that it loses, all the way round, towards the lens's rim."""
    depth = np.minimum(depth_in(lens), _RIM_FADE + 1).astype(np.intp)
    total, count = (
        np.bincount(depth.ravel(), values, _RIM_FADE + 2)[1:-1] for values in (_brightness(rgb).ravel(), None)
    )
    light = np.maximum(total, 1) / np.maximum(count, 1)
    gain = np.maximum.accumulate(light[::-1])[::-1] / light
    gain = np.pad(gain, 1, constant_values=1).astype(np.float32)
    return np.minimum(rgb * gain[depth, None], 255).astype(np.uint8)


def colored_patches(lab: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """Stickers and colour charts: even, convex, sharp-edged, off-centre, in a colour that pigment lacks."""
    lightness, a, b = cv2.split(lab)
    chroma, hue = np.hypot(a, b), np.degrees(np.arctan2(b, a))
    foreign = (chroma > _PIGMENT_CHROMAS[0]) & ((hue < _PIGMENT_HUES[0]) | (hue > _PIGMENT_HUES[1]))
    foreign |= (chroma > _PIGMENT_CHROMAS[1]) | ((lightness > _WHITE) & (chroma < _PIGMENT_CHROMAS[0]))
    if not (foreign & lens).any():
        return np.zeros_like(lens)
    natural = lens & ~foreign if (lens & ~foreign).any() else lens
    skin = np.median(lab[natural & (lightness >= np.median(lightness[natural]))], axis=0)
    foreign &= lens & (np.linalg.norm(lab - skin, axis=2) > _PATCH_CONTRAST)

    slope, radius = steepness(lab), np.hypot(*from_centre(lab.shape))
    edges = cv2.dilate(slope, None)
    patches = np.zeros(lens.shape, bool)
    blobs = opened(foreign.view(np.uint8), _SPECK)
    for outline in cv2.findContours(blobs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        columns, rows = outline[:, 0].T
        blob = cv2.drawContours(np.zeros_like(blobs), [outline], 0, 1, cv2.FILLED).view(bool)
        if (
            radius[int(rows.mean()), int(columns.mean())] > _PATCH_OFF_CENTRE
            and np.percentile(edges[rows, columns], 75) > _PATCH_EDGE
            and np.percentile(slope[blob], 25) < _PATCH_GRAIN
            and cv2.contourArea(outline) > _PATCH_SOLIDITY * cv2.contourArea(cv2.convexHull(outline))
        ):
            patches |= blob
    return patches


def healthy_skin(lab: np.ndarray, likely: np.ndarray) -> np.ndarray:
    """The colour that each pixel would have with no lesion, from a robust fit to the `likely` ones.

    The light may slope, and fade towards the corners. It may not dip in the middle: that is a lesion.
    """
    y, x = from_centre(lab.shape)
    squared = x * x + y * y
    basis = np.stack([np.ones_like(x), x, y, squared, squared**2], axis=-1)
    picked = np.flatnonzero(likely)[::7]
    terms, colors = basis.reshape(-1, 5)[picked].astype(float), lab.reshape(-1, 3)[picked].astype(float)

    pallor = colors[:, 0] - colors[:, 2] / 2
    fit = np.zeros((5, 3))
    fit[0] = np.median(colors[pallor >= np.percentile(pallor, 80)], axis=0)
    for _ in range(5):
        errors = colors - terms @ fit
        weights = 1 / (1 + (errors**2).sum(axis=1) / _SKIN_SPREAD**2) ** 2
        # What is lighter than the fit is no lesion, so it always has a say.
        weights = np.maximum(weights, 0.2 * (errors[:, 0] > 0))
        left = (terms.T * weights) @ terms + np.diag(_STIFFNESS * weights.sum())
        right = (terms.T * weights) @ colors
        fit = np.linalg.solve(left, right)
        if fit[3, 0] + fit[4, 0] / 2 > 0:
            fit[:3], fit[3:] = np.linalg.solve(left[:3, :3], right[:3]), 0
    return basis @ fit.astype(np.float32)
