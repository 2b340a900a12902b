"""Whether a score can be trusted. Figures of different provenance are never averaged together."""

from enum import StrEnum


class ScoreProvenance(StrEnum):
    explanation: str

    HELD_OUT = "held out", "The model never learned from this, so the scores are fair."
    AGREEMENT = "agreement", "The scores say how well the two agree, and nothing about this model."
    UNKNOWN = "not known to be held out", "If the model learned from this, the scores flatter it."
    TRAINED_ON = "trained on", "The model learned from this, so the scores flatter it."
    TUNED_ON = "tuned on", "Settings were chosen by their score on this, so the scores flatter them."
    FROM_PROPOSAL = (
        "truth from the proposal",
        "The truth began as the model's proposal, so the scores flatter it.",
    )
    CORRECTED = "corrected by hand", "These cells were corrected by hand, so the scores flatter the model."

    def __new__(cls, label: str, explanation: str) -> "ScoreProvenance":
        member = str.__new__(cls, label)
        member._value_, member.explanation = label, explanation
        return member

    @classmethod
    def of(
        cls,
        *,
        corrected: bool = False,
        trained_on: bool = False,
        from_proposal: bool = False,
        known: bool = True,
        tuned_on: bool = False,
    ) -> "ScoreProvenance":
        """That of a model's score: the gravest doubt counts. `known` is whether its training images are."""
        doubts = {
            cls.CORRECTED: corrected,
            cls.TRAINED_ON: trained_on,
            cls.FROM_PROPOSAL: from_proposal,
            cls.UNKNOWN: not known,
            cls.TUNED_ON: tuned_on,
        }
        return next((doubt for doubt, holds in doubts.items() if holds), cls.HELD_OUT)

    @property
    def flatters(self) -> bool:
        return self not in (self.HELD_OUT, self.AGREEMENT, self.UNKNOWN)
