"""Whether a score can be trusted. Figures of different provenance are never averaged together."""

from enum import StrEnum


class ScoreProvenance(StrEnum):
    HELD_OUT = "held out"
    AGREEMENT = "agreement"
    UNKNOWN = "not known to be held out"
    TRAINED_ON = "trained on"
    TUNED_ON = "tuned on"
    FROM_PROPOSAL = "truth from the proposal"
    CORRECTED = "corrected by hand"

    @property
    def flatters(self) -> bool:
        return self in (
            ScoreProvenance.TRAINED_ON,
            ScoreProvenance.TUNED_ON,
            ScoreProvenance.FROM_PROPOSAL,
            ScoreProvenance.CORRECTED,
        )

    @property
    def explanation(self) -> str:
        return {
            ScoreProvenance.HELD_OUT: "The model never learned from this, so the scores are fair.",
            ScoreProvenance.AGREEMENT: "The scores say how well the two agree, and nothing about this model.",
            ScoreProvenance.UNKNOWN: "If the model learned from this, the scores flatter it.",
            ScoreProvenance.TRAINED_ON: "The model learned from this, so the scores flatter it.",
            ScoreProvenance.TUNED_ON: (
                "Settings were chosen by their score on this, so the scores flatter them."
            ),
            ScoreProvenance.FROM_PROPOSAL: (
                "The truth began as the model's proposal, so the scores flatter it."
            ),
            ScoreProvenance.CORRECTED: "These cells were corrected by hand, so the scores flatter the model.",
        }[self]
