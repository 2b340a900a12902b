"""A pigmented lesion's border: where the colour departs from that of the healthy skin around it.

The work is done on a small copy of the image. Lengths are its pixels, and contrasts are CIELAB units.
"""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from napari_cytoseg.clustering.filters import closed, opened
from napari_cytoseg.clustering.skin_field import (
    colored_patches,
    depth_in,
    from_centre,
    healthy_skin,
    lens_opening,
    steepness,
)
from napari_cytoseg.imaging.color_spaces import convert

# These were chosen by the mean Dice on 26 dermoscopy images. docs/clustering.md has that of 25 others.
_WORKING_SIDE = 192
_HAIR = 6
_PENUMBRA = 4
_RIM = 20
_NECK = 9
_BAY = 11
_BLUR = 2.0
_DARKNESS_WEIGHT = 1.3
_SEED_LEVELS = 4 * 1.4 ** np.arange(9)
_CENTRE_SPREAD = 0.45
_AREA_POWER = 0.6
_SKIN_GAP = 8
_LEAST_SKIN = 0.03
# The border lies this far from the skin's level to the lesion's, and then this share of the radius further
# out, as dermatologists draw it around the last faint pigment.
_BORDER_LEVEL = 0.34
_MARGIN = 0.04
_LEAST_CONTRAST = 6.0
_HAIR_RESIDUE = 0.3
_LEAST_AREA = 100


def _shaved_copy(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A small copy without what is thin and dark (hair, rulers) or thin and light (the rims of bubbles).

    With it come the grey levels of darkness that were taken from each pixel.
    """
    height, width = image.shape[:2]
    scale = _WORKING_SIDE / np.sqrt(height * width)
    size = np.maximum(np.rint([width * scale, height * scale]), 1).astype(int)
    # At twice the working size, clean skin still shows between crowded hairs for the closing to spread.
    double = cv2.resize(image, 2 * size, interpolation=cv2.INTER_AREA)
    before, after = (
        cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (double, closed(double, 2 * _HAIR))
    )
    return cv2.medianBlur(after, 5), cv2.cvtColor(cv2.subtract(after, before), cv2.COLOR_RGB2GRAY)


def _pigment(lab: np.ndarray, field: np.ndarray, likely_skin: np.ndarray) -> np.ndarray:
    """Each pixel's smoothed distance from the skin's colour, less whatever it is lighter, as glare is."""
    darker, a, b = cv2.split(healthy_skin(lab, likely_skin) - lab)
    distance = np.sqrt((_DARKNESS_WEIGHT * np.maximum(darker, 0)) ** 2 + a * a + b * b)
    distance = np.maximum(distance + 2 * np.minimum(darker, 0), 0)
    total, weight = (cv2.GaussianBlur(part, (0, 0), _BLUR) for part in (distance * field, np.float32(field)))
    return total / np.maximum(weight, 1e-6)


def _blobs(mask: np.ndarray) -> tuple[int, np.ndarray]:
    return cv2.connectedComponents(opened(mask.view(np.uint8), _NECK))


def _outline(mask: np.ndarray) -> np.ndarray:
    return mask & (cv2.erode(mask.view(np.uint8), None) == 0)


def _filled(mask: np.ndarray) -> np.ndarray:
    solid = mask.astype(np.uint8)
    outlines = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(solid, outlines, -1, 1, cv2.FILLED).view(bool)


def _seed(pigment: np.ndarray, field: np.ndarray, at_edge: np.ndarray) -> np.ndarray:
    """The blob, at any level of pigment, that is largest, sharpest, most central and most ringed by skin."""
    slope = steepness(pigment) * ~at_edge
    central = np.exp(-(np.hypot(*from_centre(field.shape)) ** 2) / (2 * _CENTRE_SPREAD**2))
    best, seed = 0.0, np.zeros_like(field)
    for level in _SEED_LEVELS:
        count, blobs = _blobs((pigment > level) & field)
        if count == 1:
            break
        inside = blobs > 0
        outline = _outline(inside)
        area, nearness = (np.bincount(blobs[inside], values)[1:] for values in (None, central[inside]))
        length, sharpness, cut = (
            np.bincount(blobs[outline], values, count)[1:]
            for values in (None, slope[outline], at_edge[outline])
        )
        scores = area**_AREA_POWER * (nearness / area) * (sharpness / length) * (1 - cut / length) ** 2
        if scores.max() > best:
            best, seed = scores.max(), blobs == scores.argmax() + 1
    return seed


def _pigmented_area(lab: np.ndarray, field: np.ndarray, hair: np.ndarray) -> np.ndarray | None:
    depth = depth_in(field)
    pigment = _pigment(lab, field, field & (depth < _RIM))
    lesion = _seed(pigment, field, depth < 2)
    for refit in (False, True, True):
        skin = field & (depth_in(~_filled(lesion)) > _SKIN_GAP)
        if skin.sum() < _LEAST_SKIN * field.sum():
            skin = field & ~lesion
        elif refit:
            pigment = _pigment(lab, field, skin)
        if not (lesion.any() and skin.any()):
            return None
        # The seed may be only a dark core, and then much of what is around it is not skin.
        low, high = np.percentile(pigment[skin], 50 if refit else 10), np.median(pigment[lesion])
        count, blobs = _blobs((pigment > low + _BORDER_LEVEL * (high - low)) & field)
        overlaps = np.bincount(blobs[lesion], minlength=count)[1:]
        if not overlaps.any():
            return None
        lesion = blobs == overlaps.argmax() + 1
    # Shading at the field's edge and what is left of matted hair are faint, and so must not pass for pigment.
    outline = _outline(lesion)
    needed = max(_LEAST_CONTRAST * (1 + np.mean(depth[outline] < 2)), _HAIR_RESIDUE * np.mean(hair[lesion]))
    return lesion if high - low >= needed and lesion.sum() >= _LEAST_AREA else None


def find_lesion(image: np.ndarray) -> np.ndarray:
    """The one lesion of an RGB image as an (H, W) bool mask with no holes, or all False."""
    height, width = image.shape[:2]
    nothing = np.zeros((height, width), bool)
    shaved, hair = _shaved_copy(image)
    lens = lens_opening(shaved)
    if not lens.any():
        return nothing
    lab = convert(shaved, "LAB")
    patches = colored_patches(lab, lens)
    field = depth_in(lens & ~patches) > _PENUMBRA
    # Scans often have a line of black or white along the frame.
    field[:2] = field[-2:] = field[:, :2] = field[:, -2:] = False
    if not field.any() or (lesion := _pigmented_area(lab, field, hair)) is None:
        return nothing

    lesion = _filled(closed(np.pad(lesion.view(np.uint8), _BAY), _BAY))[_BAY:-_BAY, _BAY:-_BAY].copy()
    radius = np.sqrt(lesion.sum() / np.pi)
    # A lesion that reaches the field's edge goes on to the lens's, or the frame.
    lesion |= lesion[tuple(distance_transform_edt(~field, return_distances=False, return_indices=True))]
    outside = depth_in(~lesion) - depth_in(lesion) - np.float32(_MARGIN * radius)
    allowed = _filled((outside < 0) & lens & ~patches)
    outside = cv2.GaussianBlur(
        np.where(allowed, np.minimum(outside, -0.5), np.maximum(outside, 0.5)), (0, 0), 1
    )
    return cv2.resize(outside, (width, height), interpolation=cv2.INTER_LINEAR) < 0
