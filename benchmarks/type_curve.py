"""Error of cell types against the number of clicks: `python benchmarks/type_curve.py DATA`.

Half of a set's images teach and the others are tested. Every simulated user starts with two cells of each
type. One goes on to click random cells of each type in turn, one random cells whatever their type, and one
the suggested cells. Only cells whose type is known can be clicked. The error is 1 less the mean recall of
the types, and a cell that was not found is wrong.
"""

import argparse
import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from labelled import read_set
from sklearn.metrics import roc_auc_score

import napari_cytoseg as cytoseg
from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.features import FEATURE_NAMES
from napari_cytoseg.cell_types.ranking import most_instructive, unusualness

SETS = ("pap-types", "smear-types", "white-types", "rapid-types", "lavage-types")
NORMAL = ("normal", "negative")
PAINTED, CLICKS = 8, range(2, 11)


class Marked(NamedTuple):
    """The cells whose types are known."""

    images: np.ndarray
    types: np.ndarray
    found: np.ndarray
    features: np.ndarray
    confidence: np.ndarray


User = Callable[[Marked, TypeClassifier, np.ndarray], np.ndarray]
"""Chooses about one more cell a type, among the shuffled cells that are left."""


def read_marked(folder: Path) -> Marked:
    cases = read_set(folder)
    model = cytoseg.train([c.image for c in cases[:PAINTED]], [c.strokes for c in cases[:PAINTED]])
    with (folder / "types.csv").open() as file:
        rows = list(csv.DictReader(file))
    images, types = np.array([int(row["image"]) for row in rows]), np.array([row["type"] for row in rows])
    found, features = np.zeros(len(rows), bool), np.zeros((len(rows), len(FEATURE_NAMES)), np.float32)
    confidence = np.zeros(len(rows))
    for image in np.unique(images):
        result = model.segment(cases[image].image)
        for n in np.flatnonzero(images == image):
            if cell := result.cells[int(rows[n]["y"]), int(rows[n]["x"])]:
                found[n], features[n] = True, result.features.of([cell])[0]
                confidence[n] = result.found.attributes["confidence"][cell]
    return Marked(images, types, found, features, confidence)


def splits(cells: Marked) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The shuffled cells that may teach, and those to test."""
    rng = np.random.default_rng(0)
    while True:
        teaching = np.isin(cells.images, rng.permutation(np.unique(cells.images))[::2])
        own = [cells.types == name for name in np.unique(cells.types)]
        if all((mask & teaching & cells.found).sum() >= 5 and (mask & ~teaching).any() for mask in own):
            yield rng.permutation(np.flatnonzero(teaching & cells.found)), np.flatnonzero(~teaching)


def first_of_each(cells: Marked, pool: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([pool[cells.types[pool] == name][:count] for name in np.unique(cells.types)])


USERS: dict[str, User] = {
    "each type in turn": lambda cells, _, pool: first_of_each(cells, pool, 1),
    "any cell": lambda cells, _, pool: pool[: len(set(cells.types))],
    "suggested": lambda cells, classifier, pool: pool[
        most_instructive(classifier, cells.features[pool], len(set(cells.types)))
    ],
}


def curve(user: User, cells: Marked, pool: np.ndarray, tested: np.ndarray) -> list[float]:
    clicked, errors, truth = first_of_each(cells, pool, CLICKS[0]), [], cells.types[tested]
    for _ in CLICKS:
        classifier = TypeClassifier.fit(cells.features[clicked], cells.types[clicked].tolist())
        right = (classifier.predict(cells.features[tested]).types == truth) & cells.found[tested]
        errors.append(1 - np.mean([right[truth == name].mean() for name in np.unique(truth)]))
        clicked = np.append(clicked, user(cells, classifier, pool[~np.isin(pool, clicked)]))
    return errors


def unusual_auc(cells: Marked, pool: np.ndarray, tested: np.ndarray) -> float:
    """The chance that an abnormal cell ranks above a normal one, from 20 normal examples."""
    normal, tested = np.array([name.startswith(NORMAL) for name in cells.types]), tested[cells.found[tested]]
    examples = cells.features[pool[normal[pool]][:20]]
    scores = unusualness(examples, cells.features[tested], cells.confidence[tested])
    return roc_auc_score(~normal[tested], scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=12)
    arguments = parser.parse_args()
    every: dict[str, list[np.ndarray]] = {name: [] for name in USERS}
    print(f"{'clicks a type':22}" + "".join(f"{count:7}" for count in CLICKS))

    def show(title: str, curves: dict[str, np.ndarray]) -> None:
        print(title)
        for name, errors in curves.items():
            print(f"  {name:20}" + "".join(f"{error:7.3f}" for error in errors), flush=True)

    for name in SETS:
        cells = read_marked(arguments.data / name)
        draws = [split for _, split in zip(range(arguments.draws), splits(cells), strict=False)]
        for title, user in USERS.items():
            every[title].append(np.mean([curve(user, cells, *split) for split in draws], 0))
        show(name, {title: curves[-1] for title, curves in every.items()})
        if any(kind.startswith(NORMAL) for kind in cells.types):
            print(f"  most unusual first: AUC {np.mean([unusual_auc(cells, *split) for split in draws]):.2f}")
    show("geometric mean", {title: np.exp(np.log(curves).mean(0)) for title, curves in every.items()})


if __name__ == "__main__":
    main()
