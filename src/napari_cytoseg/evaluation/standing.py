"""Whether a score can be trusted. Figures of different standing are never averaged together."""

from enum import StrEnum

import numpy as np
import xxhash


def digest(image: np.ndarray) -> str:
    """Names an 8-bit RGB image by its pixels, so that a model knows it again under any file name."""
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(image).data, seed=image.shape[1])


class Standing(StrEnum):
    HELD_OUT = "held out"
    AGREEMENT = "agreement"
    UNKNOWN = "not known to be held out"
    TRAINED_ON = "trained on"
    TUNED_ON = "tuned on"
    FROM_PROPOSAL = "truth from the proposal"
    CORRECTED = "corrected by hand"

    @property
    def flatters(self) -> bool:
        return self in (Standing.TRAINED_ON, Standing.TUNED_ON, Standing.FROM_PROPOSAL, Standing.CORRECTED)

    @property
    def explanation(self) -> str:
        return {
            Standing.HELD_OUT: "The model never learned from this, so the scores are fair.",
            Standing.AGREEMENT: "The scores say how well the two agree, and nothing about this model.",
            Standing.UNKNOWN: "If the model learned from this, the scores flatter it.",
            Standing.TRAINED_ON: "The model learned from this, so the scores flatter it.",
            Standing.TUNED_ON: "Settings were chosen by their score on this, so the scores flatter them.",
            Standing.FROM_PROPOSAL: "The truth began as the model's proposal, so the scores flatter it.",
            Standing.CORRECTED: "These cells were corrected by hand, so the scores flatter the model.",
        }[self]
