"""Synthetic skin, and artefacts to lay on any dermoscopy image.

Each artefact takes an RGB image, its lesion mask and a random generator, and returns a new image and mask.
"""

import cv2
import numpy as np


def _grid(shape):
    """Coordinates from the middle, in half diagonals."""
    y, x = np.indices(shape[:2], np.float32)
    half = np.hypot(*shape[:2]) / 2
    return (y - shape[0] / 2) / half, (x - shape[1] / 2) / half


def _blend(image, color, cover, blur=0.7):
    cover = cv2.GaussianBlur(cover.astype(np.float32), (0, 0), blur)[..., None]
    return np.clip(image * (1 - cover) + np.asarray(color) * cover, 0, 255).astype(np.uint8)


def skin(rng, shape=(300, 400)):
    """Mottled, grainy skin under uneven light."""
    y, x = _grid(shape)
    mottle = cv2.resize(rng.normal(0, 0.015, (24, 32)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    light = 1 - 0.15 * (x * x + y * y) + rng.uniform(-0.06, 0.06) * x + mottle
    return np.clip(light[..., None] * (222, 178, 158) + rng.normal(0, 3, (*shape, 3)), 0, 255).astype(
        np.uint8
    )


def mole(rng, shape=(300, 400)):
    """Skin with a lobed brown lesion, darker in its middle."""
    y, x = _grid(shape)
    reach = np.hypot(y * 1.2, x) / (1 + 0.1 * np.sin(3 * np.arctan2(y, x) + rng.uniform(0, 6)))
    image = _blend(skin(rng, shape), (140, 90, 60), 0.9 * (reach < 0.42), blur=3)
    return _blend(image, (70, 40, 30), 0.9 * (reach < 0.22), blur=2), reach < 0.42


def soft_spot(rng, color, softness, radius=70):
    """Skin with a round lesion, blurred by `softness` pixels. The mask ends at half of its pigment."""
    y, x = np.ogrid[-150:150, -200:200]
    inside = np.hypot(y, x) < radius
    return _blend(skin(rng), color, inside, blur=softness), inside


def hair(image, lesion, rng):
    cover, size = np.zeros(lesion.shape, np.uint8), np.array(lesion.shape[::-1])
    t = np.linspace(0, 1, 30)[:, None]
    for _ in range(45):
        a, b, c = rng.uniform(-0.2, 1.2, (3, 2)) * size
        curve = (1 - t) ** 2 * a + 2 * t * (1 - t) * b + t**2 * c
        cv2.polylines(
            cover, [curve.astype(np.int32)], False, 1, max(1, round(size[0] * rng.uniform(0.002, 0.006)))
        )
    return _blend(image, (40, 28, 22), 0.9 * cover), lesion


def ruler(image, lesion, rng):
    cover, (height, width) = np.zeros(lesion.shape, np.uint8), lesion.shape
    base = int(height * rng.uniform(0.85, 0.97))
    cv2.line(cover, (width // 8, base), (width * 7 // 8, base), 1, width // 130)
    for x in range(width // 8, width * 7 // 8, width // 32):
        cv2.line(cover, (x, base), (x, base - height // 10), 1, width // 130)
    return _blend(image, (20, 20, 25), cover), lesion


def stickers(image, lesion, rng):
    colors = [(40, 110, 200), (60, 170, 90), (240, 220, 50), (245, 130, 30), (215, 35, 45), (130, 190, 220)]
    height, width = lesion.shape
    for column in (0, width):
        cover = np.zeros(lesion.shape, np.uint8)
        cv2.circle(cover, (column, int(rng.uniform(0, height))), int(width * rng.uniform(0.15, 0.3)), 1, -1)
        image = _blend(image, colors[rng.integers(len(colors))], 0.95 * (cover > lesion))
    return image, lesion


def dark_corners(image, lesion, rng):
    y, x = _grid(image.shape)
    radius = np.hypot(y - rng.uniform(-0.04, 0.04), x - rng.uniform(-0.04, 0.04)) / rng.uniform(0.65, 0.92)
    light = (1 - 0.25 * radius**4) * np.clip((1 - radius) / rng.uniform(0.02, 0.12) + 0.5, 0, 1)
    return _blend(image, (rng.uniform(0, 30),) * 3, 1 - light), lesion & (radius < 1)


def shade(image, lesion, rng):
    """One side gets 20 to 40% less light, which is also a little warmer."""
    y, x = _grid(image.shape)
    angle = rng.uniform(0, 2 * np.pi)
    across = (x * np.cos(angle) + y * np.sin(angle) - rng.uniform(0.1, 0.5)) / rng.uniform(0.08, 0.16)
    light = 1 - rng.uniform(0.2, 0.4) / (1 + np.exp(-across))
    return (image * light[..., None] ** (0.9, 1, 1.1)).astype(np.uint8), lesion


def bubbles(image, lesion, rng):
    rims, glints = np.zeros((2, *lesion.shape), np.uint8)
    height, width = lesion.shape
    for _ in range(25):
        centre, radius = (
            (int(rng.uniform(0, width)), int(rng.uniform(0, height))),
            int(width * rng.uniform(0.01, 0.05)),
        )
        cv2.circle(rims, centre, radius + width // 200, 1, width // 250)
        cv2.circle(glints, centre, radius, 1, width // 200)
    return _blend(_blend(image, (60, 50, 50), 0.5 * rims), (255, 255, 255), 0.8 * glints), lesion


def reaching_the_frame(image, lesion, rng):
    """A crop that cuts the lesion on one to four sides."""
    x, y, width, height = cv2.boundingRect(lesion.astype(np.uint8))
    margins = rng.permutation([rng.uniform(-0.25, -0.05), *rng.uniform(-0.08, 0.25, 3)])
    left, right, top, bottom = (margins * [width, width, height, height]).astype(int)
    crop = np.s_[max(y - top, 0) : y + height + bottom, max(x - left, 0) : x + width + right]
    return image[crop].copy(), lesion[crop].copy()


def _skin_color(image, lesion):
    around = cv2.dilate(lesion.astype(np.uint8), np.ones((len(lesion) // 5,) * 2)) > lesion
    return np.median(image[around], axis=0)


def faint(image, lesion, rng):
    cover = cv2.dilate(lesion.astype(np.uint8), np.ones((9, 9)))
    return _blend(image, _skin_color(image, lesion), rng.uniform(0.5, 0.7) * cover, blur=5), lesion


def small_and_off_centre(image, lesion, rng):
    height, width = lesion.shape
    scale = rng.uniform(0.3, 0.5)
    shift = rng.uniform(0.05, 0.95, 2) * (1 - scale) * np.array([width, height])
    move = np.column_stack([np.eye(2) * scale, shift])
    near = cv2.dilate(lesion.astype(np.uint8), np.ones((height // 12,) * 2))
    moved, cover, mask = (
        cv2.warpAffine(a, move, (width, height)) for a in (image, near, lesion.astype(np.uint8))
    )
    plain = skin(rng, lesion.shape).astype(float)
    plain *= _skin_color(image, lesion) / np.median(plain[cover > 0], axis=0)
    return _blend(plain, moved, cv2.erode(cover, np.ones((5, 5))), blur=1.5), mask > 0


ARTEFACTS = [
    hair,
    ruler,
    stickers,
    dark_corners,
    shade,
    bubbles,
    reaching_the_frame,
    faint,
    small_and_off_centre,
]


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())
