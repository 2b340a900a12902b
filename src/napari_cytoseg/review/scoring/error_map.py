"""Where a result is wrong, and how."""

import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED

MISSED_NUCLEUS, FALSE_NUCLEUS, MISSED_CYTOPLASM, FALSE_CYTOPLASM = 1, 2, 3, 4
ERROR_NAMES = {
    MISSED_NUCLEUS: "Missed nucleus",
    FALSE_NUCLEUS: "False nucleus",
    MISSED_CYTOPLASM: "Missed cytoplasm",
    FALSE_CYTOPLASM: "False cytoplasm",
}
# Missed is cold and false is warm; nuclei are darker than cytoplasm.
ERROR_COLORS = {
    MISSED_NUCLEUS: (0, 80, 255),
    FALSE_NUCLEUS: (235, 40, 0),
    MISSED_CYTOPLASM: (90, 225, 255),
    FALSE_CYTOPLASM: (255, 175, 40),
}


def error_map(classes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """0 where the result is right or the truth unknown. A mistake about a nucleus outranks the other kind."""
    kinds = np.zeros((4, 4), np.uint8)
    kinds[NUCLEUS, :NUCLEUS] = MISSED_NUCLEUS
    kinds[[BACKGROUND, CYTOPLASM], NUCLEUS] = FALSE_NUCLEUS
    kinds[CYTOPLASM, [UNPAINTED, BACKGROUND]] = MISSED_CYTOPLASM
    # Truth that outlines nuclei alone cannot say that any cytoplasm is false.
    if (truth == CYTOPLASM).any() or not (truth == NUCLEUS).any():
        kinds[BACKGROUND, CYTOPLASM] = FALSE_CYTOPLASM
    return kinds.ravel()[truth * np.uint8(4) + classes]
