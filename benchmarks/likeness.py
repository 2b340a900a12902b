"""How often a model misjudges an image: `python benchmarks/likeness.py DATA [STUDY ...]`."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from changes import STAINS
from labelled import Case, trained
from PIL import Image
from studies import row, run_studies

import napari_cytoseg as cytoseg

STAIN_OF = {
    **dict.fromkeys(["blood-rapid", "blood-smear", "marrow", "lavage-types"], "Romanowsky"),
    **dict.fromkeys(["pap-cells", "pap-fields", "smear-types"], "Papanicolaou"),
    "pap-pasted": "grey",
    "tissue-nuclei": "H&E",
}
PAINTED, TESTED, RESIZED, FOREIGN = 4, 16, 4, 4
SIDE = 800
"""Larger pictures are cut to this, to save time."""


@cache
def cases_of(folder: Path) -> list[Case]:
    """Some of the set, in a fixed random order."""
    paths = np.random.default_rng(1).permutation(sorted((folder / "images").iterdir()))[: PAINTED + TESTED]
    strokes = (np.asarray(Image.open(folder / "strokes" / f"{path.stem}.png")) for path in paths)
    return [Case(cytoseg.read_image(path), own, own, None) for path, own in zip(paths, strokes, strict=True)]


@cache
def model_of(folder: Path) -> cytoseg.Model:
    return trained(cases_of(folder)[:PAINTED])


def others(folder: Path, count: int, zoom: float = 1) -> list[np.ndarray]:
    side, how = int(SIDE * max(zoom, 1) ** 0.5 / zoom), cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    images = (case.image[:side, :side] for case in cases_of(folder)[PAINTED:][:count])
    return [cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=how) for image in images]


def share(values: list[bool]) -> str:
    return f"{sum(values)}/{len(values)}"


def own(data: Path) -> None:
    """False alarms, on other images of the painted set."""
    row("", ["colours", "size", "adapted", "restained"])
    for name in STAIN_OF:
        model = model_of(data / name)
        found = [model.adapted_to(image).likeness for image in others(data / name, TESTED)]
        changed = [change(case) for case in cases_of(data / name)[-2:] for change in STAINS.values()]
        row(
            name,
            [
                share([likeness.other_colors for likeness in found]),
                share([likeness.other_size != 1 for likeness in found]),
                share([likeness.zoom != 1 for likeness in found]),
                share([bool(model.adapted_to(case.image).likeness.flags) for case in changed]),
            ],
        )


def sizes(data: Path) -> None:
    """The zoom that is adapted to, for each of a few images."""
    row("", ["×0.5", "×2", "×4"])
    for name in STAIN_OF:
        zooms = (
            [
                model_of(data / name).adapted_to(image).likeness.zoom
                for image in others(data / name, RESIZED, z)
            ]
            for z in (0.5, 2, 4)
        )
        row(name, [" ".join(f"{zoom:g}" for zoom in found) for found in zooms])


def stains(data: Path) -> None:
    """Images of the sets with another stain."""
    row("", ["unlike", "any flag"])
    for name, stain in STAIN_OF.items():
        images = [i for other in STAIN_OF if STAIN_OF[other] != stain for i in others(data / other, FOREIGN)]
        found = [model_of(data / name).adapted_to(image).likeness for image in images]
        unlike = [likeness.other_colors or likeness.other_size != 1 for likeness in found]
        row(name, [share(unlike), share([bool(likeness.flags) for likeness in found])])


if __name__ == "__main__":
    run_studies(__doc__, own, sizes, stains)
