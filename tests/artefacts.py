"""A drawn field with bare glass at its right, and what cameras, scanners and people add to it."""

import cv2
import drawn
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SHAPE = 360, 540
ROWS, COLUMNS = np.indices(SHAPE)
_Y, _X = ROWS / 180 - 1, COLUMNS / 270 - 1
LAMPS = {
    "corners": 1 - 0.125 * (_Y**2 + _X**2),
    "off centre": 1 - 0.09 * ((_Y - 0.4) ** 2 + (_X + 0.6) ** 2),
    "slope": 0.88 + 0.12 * _X,
    "cos⁴": (1 + 0.15 * (_Y**2 + _X**2)) ** -2,
}


def field():
    image = np.random.default_rng(0).normal((238, 236, 240), 3, (*SHAPE, 3)).clip(0, 255).astype(np.uint8)
    image[:, :360] = np.tile(drawn.field(), (3, 2, 1))
    return image


def strokes():
    return np.pad(drawn.strokes(), ((120, 120), (180, 180)))


def tissue():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=SHAPE), None, 3)
    return (240 * np.exp(-np.exp(0.5 * grain / grain.std())[..., None] * (0.3, 0.7, 0.25))).astype(np.uint8)


def lit(image, lamp):
    return np.rint(image * LAMPS[lamp][..., None]).astype(np.uint8)


def _covered(mask, level, noise=0):
    def add(image):
        cover = np.random.default_rng(1).normal(level, noise, image.shape).clip(0, 255).astype(np.uint8)
        return np.where(mask[..., None], cover, image), mask

    return add


def _inked(mask, color):
    thickness = cv2.GaussianBlur(mask.astype(np.float32), None, 1)[..., None]
    return lambda image: ((image * (np.array(color) / 240) ** thickness).astype(np.uint8), mask)


def _written(text, color, bar=None):
    picture = Image.new("L", SHAPE[::-1])
    ImageDraw.Draw(picture).text((385, 300), text, 255, ImageFont.load_default(20))
    if bar:
        ImageDraw.Draw(picture).rectangle(bar, 255)
    return _covered(np.array(picture) > 128, color)


_OUTSIDE = np.hypot(ROWS - 180, COLUMNS - 230) > 180
_MARGIN = (ROWS >= 300) | (COLUMNS >= 470)
_LINE = np.abs(COLUMNS - 450 - 15 * np.sin(ROWS / 70)) < 25
_FROM_SPOT = np.hypot(ROWS - 150, COLUMNS - 450)
ARTEFACTS = {
    "black surround": _covered(_OUTSIDE, 8, 2),
    "grey surround": _covered(_OUTSIDE, 110, 2),
    "black padding": _covered(_MARGIN, 0),
    "white padding": _covered(_MARGIN, 255),
    "black line": _inked(_LINE, (40, 40, 45)),
    "blue line": _inked(_LINE, (30, 60, 160)),
    "red line": _inked(_LINE, (200, 40, 50)),
    "purple line": _inked(_LINE, (110, 40, 150)),
    "green line over cells": _inked(np.abs(COLUMNS - 150 - ROWS / 5) < 20, (30, 130, 80)),
    "green dot": _inked(_FROM_SPOT < 45, (30, 130, 80)),
    "bubble": _inked(np.abs(_FROM_SPOT - 55) < 3, (70, 70, 70)),
    "coverslip's edge": _inked(np.abs(COLUMNS - 430 - ROWS / 10) < 2, (120, 120, 120)),
    "scale bar": _written("50 um", (0, 0, 0), (380, 330, 500, 336)),
    "caption": _written("Case 12, 40x", (255, 0, 0)),
}
