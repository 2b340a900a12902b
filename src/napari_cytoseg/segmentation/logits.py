"""Three classes as two maps of log-odds, which shapes and strokes can add their evidence to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.threads import kernel, subkernel
from napari_cytoseg.imaging.fast_exp import decay

# Log-odds that no other evidence can outvote.
CERTAIN = np.float32(1000)
_ZERO, _STRONGEST, _NEGLIGIBLE = np.array([0, 20, 60], np.float32)


@kernel
def _from_scores(
    first: np.ndarray,
    second: np.ndarray,
    other: np.ndarray,
    last: np.ndarray,
    nucleus: np.ndarray,
    cytoplasm: np.ndarray,
) -> None:
    for i in range(len(first)):
        nucleus[i] = min(max(last[i] - max(first[i], other[i]), -_STRONGEST), _STRONGEST)
        cytoplasm[i] = min(max(second[i] - first[i], -_STRONGEST), _STRONGEST)


@subkernel
def _weight(behind: np.float32) -> np.float32:
    return decay(behind) if behind < _NEGLIGIBLE else _ZERO


@kernel
def _probabilities(nucleus: np.ndarray, cytoplasm: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(nucleus)):
        top = max(nucleus[i], _ZERO)
        weights = (
            _weight(top + max(cytoplasm[i], _ZERO)),
            _weight(top - min(cytoplasm[i], _ZERO)),
            _weight(top - nucleus[i]),
        )
        for k in range(3):
            out[3 * i + k] = weights[k] / (weights[0] + weights[1] + weights[2])


class Logits(NamedTuple):
    nucleus: np.ndarray
    """Against the likelier of the other two."""
    cytoplasm: np.ndarray
    """Against background."""

    def rows(self, start: int, stop: int) -> "Logits":
        return Logits(self.nucleus[start:stop], self.cytoplasm[start:stop])

    def fill(self, scores: np.ndarray, classes: Sequence[int]) -> None:
        """From a row of log-probabilities for each painted class."""
        _from_scores(
            scores[0], scores[1], scores[-2], scores[-1], self.nucleus.ravel(), self.cytoplasm.ravel()
        )
        if NUCLEUS not in classes:
            self.nucleus.fill(-CERTAIN)
        if BACKGROUND not in classes or CYTOPLASM not in classes:
            self.cytoplasm.fill(CERTAIN if CYTOPLASM in classes else -CERTAIN)

    def classes(self) -> np.ndarray:
        """The likeliest class value of each pixel."""
        return np.maximum((self.nucleus > 0) * np.uint8(NUCLEUS), (self.cytoplasm > 0) + np.uint8(BACKGROUND))

    def lead(self) -> np.ndarray:
        """The log-odds of the likeliest class against the next."""
        lead = np.abs(self.cytoplasm)
        np.minimum(lead, np.abs(self.nucleus), out=lead)
        return np.maximum(lead, self.nucleus, out=lead)

    def probabilities(self) -> np.ndarray:
        """(H, W, 3): background, cytoplasm and nucleus."""
        out = np.empty((*self.nucleus.shape, 3), np.float32)
        _probabilities(self.nucleus.ravel(), self.cytoplasm.ravel(), out.ravel())
        return out

    def agreeing_with(self, classes: np.ndarray) -> "Logits":
        """Logits whose likeliest classes are these, so that enlarging them gives smooth borders."""

        def signed(logits: np.ndarray, positive: np.ndarray) -> np.ndarray:
            size = np.abs(logits).clip(0.01, 5)
            return np.copysign(size, positive.astype(np.float32) - np.float32(0.5))

        is_cytoplasm = (classes == CYTOPLASM) | ((classes == NUCLEUS) & (self.cytoplasm > 0))
        return Logits(signed(self.nucleus, classes == NUCLEUS), signed(self.cytoplasm, is_cytoplasm))
