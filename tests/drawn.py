"""A small field of six round cells, which any sound settings segment alike."""

from dataclasses import replace

import numpy as np

from napari_cytoseg.formats.images import write_image

SHAPE = (120, 180)
CENTRES = [(row, column) for row in (30, 90) for column in (30, 90, 150)]
CELL_RADIUS, NUCLEUS_RADIUS = 22, 8


def distances(centres=CENTRES):
    rows, columns = np.indices(SHAPE)
    return np.array([np.hypot(rows - row, columns - column) for row, column in centres])


def truth(centres=CENTRES):
    distance = distances(centres).min(axis=0)
    return (1 + (distance < CELL_RADIUS) + (distance < NUCLEUS_RADIUS)).astype(np.uint8)


def field(seed=0, centres=CENTRES):
    colors = np.array([(0, 0, 0), (238, 236, 240), (150, 190, 200), (70, 50, 120)])
    noise = np.random.default_rng(seed).normal(0, 3, (*SHAPE, 3))
    return (colors[truth(centres)] + noise).clip(0, 255).astype(np.uint8)


def strokes():
    painted = np.zeros(SHAPE, np.uint8)
    painted[58:62, 10:170] = 1
    for row, column in CENTRES[:2]:
        painted[row - 16 : row - 13, column - 9 : column + 9] = 2
        painted[row - 2 : row + 2, column - 5 : column + 5] = 3
    return painted


def write_fields(folder, count):
    paths = [folder / f"field {number}.png" for number in range(count)]
    for seed, path in enumerate(paths):
        write_image(path, field(seed))
    return paths


def paint(entry, values):
    entry.change(replace(entry.work, strokes=entry.work.strokes.written(values)))


def two_kinds(seed=0):
    """As `field`, with pink cytoplasm and darker nuclei in the lower row of cells."""
    image = field(seed).astype(int)
    image[60:][truth()[60:] == 2] += (50, -70, -40)
    image[60:][truth()[60:] == 3] -= 25
    return image.clip(0, 255).astype(np.uint8)


def strokes_on_both_kinds():
    painted = strokes()
    painted[74:77, 21:39] = 2
    return painted
