"""Whole nuclei, from a small U-Net (Ronneberger et al., MICCAI 2015) that also sees the strokes' odds."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.imaging.scaling import enlarge
from napari_cytoseg.segmentation.shapes.evidence import (
    CODES_A_UNIT,
    NUCLEUS_SIZE,
    ZERO_CODE,
    bytes_of,
    framed,
    halved,
)
from napari_cytoseg.segmentation.shapes.fitted import NUCLEI
from napari_cytoseg.segmentation.shapes.networks import run_network
from napari_cytoseg.segmentation.splitting import split_nuclei

STRIDE = 8
"""Of the network's coarsest level."""
_SIGHT = 48
_MIDDLING_RADIUS = 9
_SMALLEST_AREA = 5


class Candidates(NamedTuple):
    labels: np.ndarray
    areas: np.ndarray
    """In pixels, for each label from 1."""
    peaks: np.ndarray
    """The network's highest log-odds within each."""
    scores: np.ndarray
    """The peaks, less for a small candidate and for one that a stroke objects to."""
    is_painted: np.ndarray


def shrinkage(nucleus_radius: float) -> int:
    """Large nuclei are found at half size."""
    return 2 if nucleus_radius > NUCLEI.largest_radius else 1


def sight(nucleus_radius: float) -> int:
    """How far off a pixel can still sway another."""
    return _SIGHT * (2 if nucleus_radius > NUCLEI.giants_from else 1)


def network_input(codes: np.ndarray, nucleus_radius: float) -> np.ndarray:
    """(H, W, 8) bytes that include the size of a nucleus, in a frame that the stride divides."""
    size = np.clip(ZERO_CODE + CODES_A_UNIT * np.log(nucleus_radius / _MIDDLING_RADIUS), 0, 255)
    codes = framed(codes, STRIDE)
    codes |= np.uint64(int(size) << 8 * NUCLEUS_SIZE)
    return bytes_of(codes)


def _logits_at(codes: np.ndarray, nucleus_radius: float, factor: int) -> np.ndarray:
    small = codes if factor == 1 else halved(codes)
    return run_network("nuclei", network_input(small, nucleus_radius / factor)[None])[0][0, 0]


def nucleus_logits(codes: np.ndarray, nucleus_radius: float) -> np.ndarray:
    """The log-odds that each pixel lies in a nucleus, from the codes of the `Evidence`."""
    factor, shape = shrinkage(nucleus_radius), codes.shape
    logits = enlarge(_logits_at(codes, nucleus_radius, factor), factor, shape)
    if factor == 1 and nucleus_radius > NUCLEI.giants_from:
        # A much enlarged nucleus is wider than the network sees at full size. Only such ones are taken.
        side = 2 * round(NUCLEI.giant_radius / 2) + 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        giants = cv2.morphologyEx(
            _logits_at(codes, NUCLEI.giant_radii * nucleus_radius, 2), cv2.MORPH_OPEN, disc
        )
        giants = enlarge(giants, 2, shape)
        logits = np.where(giants > 0, np.maximum(logits, giants), logits)
    return np.ascontiguousarray(logits)


def find_candidates(
    logits: np.ndarray,
    by_network: np.ndarray,
    nucleus_radius: float,
    eagerness: float,
    strokes: np.ndarray | None = None,
    pull: np.ndarray | None = None,
) -> Candidates:
    """The patches of positive `logits`, split at their waists. `pull` is that of the strokes."""
    labels = split_nuclei(logits > 0, nucleus_radius, eagerness)
    places = np.flatnonzero(labels > 0)
    numbers = labels.ravel()[places] - 1
    areas = np.bincount(numbers)
    peaks, is_painted = np.full(len(areas), -np.inf, np.float32), np.zeros(len(areas), bool)
    np.maximum.at(peaks, numbers, by_network.ravel()[places])
    size = np.log(areas / (np.pi * nucleus_radius**2))
    scores = peaks + NUCLEI.size_weight * size.clip(*NUCLEI.sizes)
    scores[areas < _SMALLEST_AREA] = -np.inf
    if strokes is not None and pull is not None:
        is_painted[numbers[strokes.ravel()[places] == NUCLEUS]] = True
        scores += NUCLEI.objection * np.bincount(numbers, pull.ravel()[places].clip(max=0)) / areas
    return Candidates(labels, areas, peaks, scores, is_painted)
