"""The class values that strokes, truth and results share."""

UNPAINTED, BACKGROUND, CYTOPLASM, NUCLEUS = 0, 1, 2, 3

CLASS_NAMES = {BACKGROUND: "background", CYTOPLASM: "cytoplasm", NUCLEUS: "nucleus"}

# Apart in lightness as well as hue, for colour-blind readers, and unlike the usual pink and purple stains.
CLASS_COLORS = {BACKGROUND: (0, 90, 181), CYTOPLASM: (0, 200, 150), NUCLEUS: (255, 214, 10)}
