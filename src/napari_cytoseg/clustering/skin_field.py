"""Where a dermoscopy image shows skin, and what colour healthy skin has there.

Images are CIELAB, at the working size of `lesion.find_lesion`, and lengths are pixels of that size.
"""

import cv2
import numpy as np

from napari_cytoseg.clustering.filters import opened

_DARK_SHARE_OF_BRIGHT = 0.3
_SPECK = 7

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
    return (rows - height / 2) / half, (columns - width / 2) / half


def steepness(values: np.ndarray) -> np.ndarray:
    """The gradient's length, over all channels, in units a pixel."""
    squares = cv2.Sobel(values, -1, 1, 0) ** 2 + cv2.Sobel(values, -1, 0, 1) ** 2
    return np.sqrt(np.atleast_3d(squares).sum(axis=2)) / 8


def lens_opening(rgb: np.ndarray) -> np.ndarray:
    """All but the dark corners and bars. A lens is convex, so a dark lesion at the frame stays inside."""
    brightness = np.maximum.reduce(cv2.split(rgb))
    lit = opened((brightness > _DARK_SHARE_OF_BRIGHT * np.percentile(brightness, 90)).view(np.uint8), _SPECK)
    if lit.any():
        cv2.fillConvexPoly(lit, cv2.convexHull(cv2.findNonZero(lit)), 1)
    return lit.view(bool)


def colored_patches(lab: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """Stickers and colour charts: even, convex, sharp-edged, off-centre, in a colour that pigment lacks."""
    lightness, a, b = cv2.split(lab)
    chroma, hue = np.hypot(a, b), np.degrees(np.arctan2(b, a))
    foreign = (chroma > _PIGMENT_CHROMAS[0]) & ((hue < _PIGMENT_HUES[0]) | (hue > _PIGMENT_HUES[1]))
    foreign |= (chroma > _PIGMENT_CHROMAS[1]) | ((lightness > _WHITE) & (chroma < _PIGMENT_CHROMAS[0]))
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
