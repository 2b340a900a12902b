"""Markers: the classified pixels that are trusted enough to seed the watershed, after Meurie et al."""

import cv2
import numpy as np

from napari_cytoseg.core.classes import CLASS_NAMES

CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def eroded_markers(classified: np.ndarray, erosions: dict[int, int]) -> np.ndarray:
    """Each class after its own number of erosions by the 4-neighbourhood. The frame does not erode."""
    markers = np.zeros_like(classified)
    for value, count in erosions.items():
        markers += cv2.erode((classified == value).view(np.uint8), CROSS, iterations=count) * np.uint8(value)
    return markers


def confident_markers(classified: np.ndarray, lead: np.ndarray, confidence: float) -> np.ndarray:
    """Markers that shrink only where there is doubt. `lead` is the log-odds against the next class."""
    return classified * (lead >= np.float32(np.log(confidence / (1 - confidence))))


def number_markers(markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each connected marker, and the class value of each number."""
    seeds = np.zeros(markers.shape, np.int32)
    classes = [0]
    for value in CLASS_NAMES:
        mask = (markers == value).view(np.uint8)
        count, labels = cv2.connectedComponents(mask, connectivity=4)
        np.add(labels, len(classes) - 1, out=seeds, where=mask.view(bool))
        classes += [value] * (count - 1)
    return seeds, np.array(classes, np.uint8)


def number_patches(markers: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """As `number_markers`, but with a number for each class in each square of a grid."""
    rows, columns = (np.arange(length, dtype=np.int32) // side for length in markers.shape)
    across = 4 * (columns[-1] + 1)
    seeds = markers + 4 * columns
    seeds += across * rows[:, None]
    seeds *= markers > 0
    return seeds, np.tile(np.arange(4, dtype=np.uint8), across // 4 * (rows[-1] + 1))
