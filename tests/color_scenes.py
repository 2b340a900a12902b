"""Images of a few known colours."""

import numpy as np
from scipy.optimize import linear_sum_assignment

SKIN_TONES = [(230, 190, 170), (190, 130, 90), (130, 80, 50), (50, 30, 25), (110, 125, 150), (190, 70, 70)]
PRIMARIES = [(220, 40, 40), (40, 200, 60), (40, 60, 220), (230, 220, 50), (235, 235, 235), (25, 25, 25)]


def patchwork(colors, rng, noise=12, shape=(150, 200)):
    """Patches of unequal size with slanted borders, and each pixel's index into `colors`."""
    rows, columns = np.indices(shape)
    count = len(colors)
    sites = zip(rng.uniform(0, shape[0], count), (np.arange(count) + 0.5) * shape[1] / count, strict=True)
    truth = np.argmin([np.hypot(rows - row, columns - column) for row, column in sites], axis=0)
    image = np.array(colors)[truth] + rng.normal(0, noise, (*shape, 3))
    return np.clip(image, 0, 255).astype(np.uint8), truth


def agreement(labels, truth):
    """The share of equal pixels under the best one-to-one renumbering."""
    counts = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(counts, (labels, truth), 1)
    return counts[linear_sum_assignment(-counts)].sum() / truth.size
