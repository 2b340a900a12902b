"""Scores of pixels: eq. 9–13 of Meurie et al., Dice, IoU and the distance between borders."""

import math

import cv2
import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED

_PIXELS_A_BAND = 1 << 20


def share(part: float, whole: float) -> float:
    """NaN, which is shown as "not defined", where there is no whole."""
    return float(part / whole) if whole else math.nan


def confusion_matrix(classes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Pixel counts of background, cytoplasm and nucleus, with the truth in rows and the result in columns.

    Pixels of unknown truth are left out. Where the result says nothing, it has found nothing.
    """
    pairs = (truth * np.uint8(4) + classes).ravel()
    # NumPy first widens what it counts to 64 bits.
    bands = np.array_split(pairs, len(pairs) // _PIXELS_A_BAND + 1)
    counts = np.sum([np.bincount(band, minlength=16) for band in bands], axis=0).reshape(4, 4)
    counts[:, BACKGROUND] += counts[:, UNPAINTED]
    return counts[1:, 1:]


def pixel_scores(confusion: np.ndarray) -> dict[str, float]:
    """Fractions. As printed, DifCyt counts only confusion with the background."""
    true, found, common = confusion.sum(1), confusion.sum(0), confusion.diagonal()
    either = true + found - common
    b, c, n = BACKGROUND - 1, CYTOPLASM - 1, NUCLEUS - 1

    def weighted(cytoplasm: float, nucleus: float) -> float:
        return share(np.nansum([true[c] * cytoplasm, true[n] * nucleus]), true[c] + true[n])

    # A class that the truth lacks may never have been outlined, so all its scores are unknown.
    com_cyt, com_nuc = share(common[c], true[c]), share(common[n], true[n])
    dif_cyt = share(confusion[c, b] + confusion[b, c], true[c] and either[c])
    dif_nuc = share(either[n] - common[n], true[n] and either[n])
    av_com, av_dif = weighted(com_cyt, com_nuc), weighted(dif_cyt, dif_nuc)
    return {
        "com_cyt": com_cyt,
        "com_nuc": com_nuc,
        "av_com": av_com,
        "dif_cyt": dif_cyt,
        "dif_nuc": dif_nuc,
        "av_dif": av_dif,
        "delta": av_com - av_dif,
        "dice_cyt": share(2 * common[c], true[c] and true[c] + found[c]),
        "dice_nuc": share(2 * common[n], true[n] and true[n] + found[n]),
        "iou_cyt": share(common[c], true[c] and either[c]),
        "iou_nuc": share(common[n], true[n] and either[n]),
    }


def border_distances(found: np.ndarray, true: np.ndarray, known: np.ndarray) -> tuple[float, float]:
    """The mean and the 95th percentile of the distance from each mask's border to the other's, in pixels."""
    from scipy.spatial import KDTree

    borders = [
        np.column_stack(np.divmod(np.flatnonzero(_border(m, known)), m.shape[1])) for m in (found, true)
    ]
    if not all(map(len, borders)):
        return math.nan, math.nan
    distances = np.concatenate(
        [KDTree(other, balanced_tree=False).query(border)[0] for border, other in (borders, borders[::-1])]
    )
    return float(distances.mean()), float(np.percentile(distances, 95))


def _border(mask: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The image's frame and the edge of an unknown area are no borders."""
    outside = (known & ~mask).view(np.uint8)
    return mask & known & cv2.dilate(outside, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool)
