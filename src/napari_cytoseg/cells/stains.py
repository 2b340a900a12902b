"""Colours and stains from optical densities, and the scores of immunostains."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_cytoseg.core.errors import CytosegError

# Density in R, G and B, from Ruifrok and Johnston, Anal. Quant. Cytol. Histol. 23 (2001).
STAINS = {"haematoxylin": (0.65, 0.70, 0.29), "eosin": (0.07, 0.99, 0.11), "dab": (0.27, 0.57, 0.78)}
STAIN_COLUMNS = tuple(f"{part}_{stain}_od" for part in ("nucleus", "cytoplasm") for stain in STAINS)
USUAL_THRESHOLDS = (0.2, 0.4, 0.6)
"""The densities from which a cell is 1+, 2+ and 3+."""
_VECTORS = np.array(list(STAINS.values()))
_UNMIXING = np.linalg.inv(_VECTORS / np.linalg.norm(_VECTORS, axis=1, keepdims=True))


def color_columns(part: str, density: np.ndarray) -> dict[str, np.ndarray]:
    """From (N, 3) mean densities in R, G and B, which are NaN where a cell lacks the part."""
    color = (10 ** -np.nan_to_num(density)).astype(np.float32)
    hue, saturation, _ = np.where(
        np.isnan(density), np.nan, cv2.cvtColor(color[None], cv2.COLOR_RGB2HSV)[0]
    ).T
    columns = {f"{part}_hue": hue.astype(float), f"{part}_saturation": saturation.astype(float)}
    amounts = np.maximum(density @ _UNMIXING, 0).T
    return columns | {f"{part}_{stain}_od": amount for stain, amount in zip(STAINS, amounts, strict=True)}


class StainScore(NamedTuple):
    counts: tuple[int, ...]
    """How many cells are negative, 1+, and so on for each further threshold."""
    percent_positive: float
    h_score: float
    """From 0 to 300. It needs three thresholds, and is NaN with fewer."""


def stain_grades(densities: ArrayLike, thresholds: Sequence[float] = USUAL_THRESHOLDS) -> np.ndarray:
    """How many of the thresholds each density reaches: 0 is negative. NaN stays NaN."""
    if not (1 <= len(thresholds) <= 3 and all(a < b for a, b in pairwise([-np.inf, *thresholds, np.inf]))):
        given = ", ".join(map(str, thresholds)) or "none"
        raise CytosegError(f"Give one to three rising thresholds, such as 0.2, 0.4 and 0.6, not {given}.")
    densities = np.asarray(densities, float)
    return np.where(np.isnan(densities), np.nan, np.searchsorted(thresholds, densities, "right"))


def stain_score(densities: ArrayLike, thresholds: Sequence[float] = USUAL_THRESHOLDS) -> StainScore:
    """Of the cells that have a density. With none, both figures are NaN."""
    grades = stain_grades(densities, thresholds)
    grades = grades[~np.isnan(grades)].astype(int)
    counts = tuple(np.bincount(grades, minlength=len(thresholds) + 1).tolist())
    if not len(grades):
        return StainScore(counts, np.nan, np.nan)
    h_score = 100 * float(grades.mean()) if len(thresholds) == 3 else np.nan
    return StainScore(counts, 100 * float((grades > 0).mean()), h_score)
