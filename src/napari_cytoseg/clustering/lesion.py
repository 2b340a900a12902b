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
    local_mean,
    steepness,
    with_rim_lit,
)
from napari_cytoseg.imaging.color_spaces import convert

# These find the field and the seed. They were chosen by the mean Dice on even-numbered images.
_WORKING_SIDE = 192
_HAIR = 6
_PENUMBRA = 5
_RIM = 20
_NECK = 9
_SEED_BLUR = 2.0
_SEED_LEVELS = 4 * 1.4 ** np.arange(8)
_CENTRE_SPREAD = 0.45
_AREA_POWER = 0.6
_LEAST_SKIN = 0.03
_ROUNDS = 3

# These were fitted one at a time, for mean Dice on the even-numbered images of the two collections in
# docs/accuracy.md, and on copies of them with shade or hair drawn in. A reach is a Gaussian's sigma.
_DARKNESS_WEIGHT = 0.85
_REDNESS_WEIGHT = 0.7
_NETWORK_WEIGHT = 0.4
_BLUR = 1.0
_SKIN_GAP = 14
_SKIN_TINT_SHARE, _SKIN_TINT = 0.4, 4.0
_SKIN_REACH, _SKIN_DAMPING = 42, 0.05
_LESION_REACH, _LESION_DAMPING = 11, 0.3
_HALO_REACH, _HALO_WEIGHT = 8, 0.7
# The border lies this far from the skin's level to the lesion's. It is this much lower for a lesion that
# fills the field, because the little skin in view is then still tinted by the lesion's margin.
_BORDER_LEVEL, _CROWDING = 0.48, 0.2
_BAY = 25

# These tell a lesion from bare skin. They were set on drawn skin, crops of real skin and faded lesions.
_LEAST_CONTRAST = 6.5
_LEAST_SLOPE = 1.0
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


def _pigment(
    lab: np.ndarray, skin_color: np.ndarray, darkness_weight: float = _DARKNESS_WEIGHT
) -> np.ndarray:
    """Each pixel's distance from the skin's colour, less whatever it is lighter, as glare is.

    Darkness counts for less, since shade gives it too, and so does the redness of the skin around a lesion.
    """
    (lightness, a, b), (skin_lightness, skin_a, skin_b) = cv2.split(lab), cv2.split(skin_color)
    darker = skin_lightness - lightness
    # Less light scales L + 16, a and b alike, so this is the colour that the skin would have in such shade.
    shade = (lightness + 16) / np.maximum(skin_lightness + 16, 1)
    tint = (_REDNESS_WEIGHT * (a - shade * skin_a)) ** 2 + (b - shade * skin_b) ** 2
    distance = np.sqrt((darkness_weight * np.maximum(darker, 0)) ** 2 + tint)
    return np.maximum(distance + 2 * np.minimum(darker, 0), 0)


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


def _skin_around(lesion: np.ndarray, field: np.ndarray, tint: np.ndarray) -> np.ndarray:
    """What is surely skin. The lesion may so far be only its core; tint tells the rest of it from shade."""
    untinted = tint < max(_SKIN_TINT_SHARE * np.median(tint[lesion]), _SKIN_TINT)
    apart = depth_in(~lesion) > _SKIN_GAP
    for skin in (field & untinted & apart, field & untinted & ~lesion):
        if skin.sum() >= _LEAST_SKIN * field.sum():
            return skin
    return field & ~lesion


def _pigmented_area(
    shaved: np.ndarray, lab: np.ndarray, field: np.ndarray, hair: np.ndarray
) -> np.ndarray | None:
    """The seed, moved until each stretch of its border lies between the skin and the pigment beside it."""
    depth = depth_in(field)
    fitted = healthy_skin(lab, field & (depth < _RIM))
    pigment = local_mean(_pigment(lab, fitted), field, _SEED_BLUR)
    lesion = _filled(_seed(pigment, field, depth < 2))
    # Shaving took the pigment network too. Unlike hair, that outlasts a median and lies on coloured ground.
    network = cv2.medianBlur(hair, 7) * (100 * _NETWORK_WEIGHT / (shaved[..., 1] + np.float32(10)))
    if not lesion.any():
        return None
    tint = _pigment(lab, fitted, darkness_weight=0)
    for step in range(_ROUNDS):
        skin = _skin_around(lesion, field, tint)
        if not skin.any():
            return None
        if step == 0:
            fitted = healthy_skin(lab, skin)
            tint = _pigment(lab, fitted, darkness_weight=0)
        # The fit is too stiff for a shadow, so the skin nearby corrects it.
        skin_color = fitted + local_mean(lab - fitted, skin, _SKIN_REACH, _SKIN_DAMPING)
        color = _pigment(lab, skin_color)
        pigment = local_mean(color + np.minimum(network, color), field, _BLUR)
        low, high = np.median(pigment[skin][::5]), np.median(pigment[lesion])
        nearby = high + local_mean(pigment - high, lesion, _LESION_REACH, _LESION_DAMPING)
        level = _BORDER_LEVEL - _CROWDING * lesion.sum() / field.sum()
        # Light spreads in the skin, so pigment darkens a halo around itself.
        sharpened = pigment + _HALO_WEIGHT * (pigment - local_mean(pigment, field, _HALO_REACH))
        count, blobs = _blobs((sharpened > low + level * (nearby - low)) & field)
        overlaps = np.bincount(blobs[lesion], minlength=count)[1:]
        if not overlaps.any():
            return None
        lesion = _filled(blobs == overlaps.argmax() + 1)
    # Shade comes in from the field's edge and has no border of its own. What matted hair leaves is faint.
    outline = _outline(lesion)
    free = outline & (depth >= 2)
    cut = 1 - free.sum() / max(outline.sum(), 1)
    bordered = free.any() and np.median(steepness(pigment)[free]) >= _LEAST_SLOPE * cut
    contrast = np.median(color[lesion]) - np.median(color[skin][::5])
    needed = max(_LEAST_CONTRAST * (1 + cut), _HAIR_RESIDUE * np.mean(hair[lesion]))
    return lesion if bordered and contrast >= needed and lesion.sum() >= _LEAST_AREA else None


def _without_bays(mask: np.ndarray) -> np.ndarray:
    """A closing, by distances because they take no longer for a wide disc."""
    grown = depth_in(~np.pad(mask, _BAY)) <= _BAY / 2
    return mask | _filled(depth_in(grown) > _BAY / 2)[_BAY:-_BAY, _BAY:-_BAY]


def find_lesion(image: np.ndarray) -> np.ndarray:
    """The one lesion of an RGB image as an (H, W) bool mask with no holes, or all False."""
    height, width = image.shape[:2]
    nothing = np.zeros((height, width), bool)
    shaved, hair = _shaved_copy(image)
    lens = lens_opening(shaved)
    if not lens.any():
        return nothing
    lab = convert(with_rim_lit(shaved, lens), "LAB")
    patches = colored_patches(lab, lens)
    field = depth_in(lens & ~patches) > _PENUMBRA
    # Scans often have a line of black or white along the frame.
    field[:2] = field[-2:] = field[:, :2] = field[:, -2:] = False
    if not field.any() or (lesion := _pigmented_area(shaved, lab, field, hair)) is None:
        return nothing

    lesion = _without_bays(lesion)
    # A lesion that reaches the field's edge goes on to the lens's, or the frame.
    lesion |= lesion[tuple(distance_transform_edt(~field, return_distances=False, return_indices=True))]
    cover = cv2.GaussianBlur(_filled(lesion & lens & ~patches).astype(np.float32), (0, 0), 1)
    return cv2.resize(cover, (width, height), interpolation=cv2.INTER_LINEAR) > 0.5
