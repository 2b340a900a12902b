"""Counts the gestures that a simulated user needs to bring each image's nuclei to object F1 0.95.

    python benchmarks/corrections.py DATA/pap-fields DATA/tissue-nuclei

Each set has images/, strokes/ and nuclei/. The user works through it as one project, with the dock's own
corrections, and approves each image, so that later proposals learn from earlier truth. Clicks miss the
centre, and lassos are rough polygons.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from scipy import ndimage

from napari_cytoseg import CytosegError, read_labels
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.polygons import Area, trace_labels, valid_area
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.masks import read_objects
from napari_cytoseg.project.approval import approved
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.editor import Correction, Editor
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import propose

GOAL = 0.95
# One lasso takes false nuclei up to this many pixels from the first.
LASSO_REACH = 60

Gesture = tuple[str, object, Correction]
"""Its kind, what it is aimed at, and the correction. No gesture is tried twice on one aim."""


class Comparison:
    """Found nuclei beside true ones. A match is an IoU above one half."""

    def __init__(self, cells: Cells, truth: np.ndarray) -> None:
        self.found = trace_labels(cells.nuclei)
        width = int(truth.max()) + 1
        self.shared = np.bincount(
            (cells.nuclei * width + truth).ravel(), minlength=(int(cells.nuclei.max()) + 1) * width
        ).reshape(-1, width)
        self.found_area, self.true_area = self.shared.sum(axis=1), self.shared.sum(axis=0)
        matches = 3 * self.shared > self.found_area[:, None] + self.true_area
        matches[0] = matches[:, 0] = False
        self.wrong = [number for number in self.found if not matches[number].any()]
        self.missed = [t for t in np.flatnonzero(self.true_area).tolist() if t and not matches[:, t].any()]
        hits = int(matches.sum())
        self.f1 = 2 * hits / max(2 * hits + len(self.wrong) + len(self.missed), 1)

    def swallowed(self, found: int) -> list[int]:
        return [t for t in self.missed if 2 * self.shared[found, t] > self.true_area[t]]

    def is_false(self, found: int) -> bool:
        return not self.swallowed(found) and not any(
            2 * self.shared[found, self.missed] > self.found_area[found]
        )


class User:
    def __init__(self, truth: np.ndarray, pixels: np.ndarray, rng: np.random.Generator) -> None:
        self.true, self.pixels, self.rng = trace_labels(truth), pixels, rng

    def gestures(self, seen: Comparison) -> Iterator[Gesture]:
        """The most rewarding first: each of the early kinds mends several errors."""
        false = [number for number in seen.wrong if seen.is_false(number)]
        for found in seen.wrong:
            if len(inside := seen.swallowed(found)) > 1:
                line = self.line_between(*self.nearest_to_an_end(inside))
                yield "split", tuple(inside), lambda editor, line=line: editor.split(line)
        if len(false) > 1 and (region := self.best_region(seen, false)):
            yield "delete in a region", region.wkb, lambda editor: editor.delete_region(region)
        for true in sorted(seen.missed, key=lambda true: -seen.shared[seen.wrong, true].sum()):
            area = self.true[true]
            yield "click", true, lambda editor, area=area: editor.add_at(self.click(area), self.pixels)
            yield "lasso", true, lambda editor, area=area: editor.add_nucleus(self.lasso(area))
        for found in seen.wrong:
            point = seen.found[found].representative_point().coords[0]
            yield "delete", point, lambda editor, point=point: editor.delete(point)

    def click(self, area: Area) -> tuple[float, float]:
        centre = np.array(area.representative_point().coords[0])
        return tuple(centre + self.rng.normal(0, 0.15 * np.sqrt(area.area / np.pi), 2))

    def lasso(self, area: Area) -> Area:
        border = area.convex_hull.exterior
        corners = shapely.get_coordinates(border.interpolate(np.arange(12) / 12, normalized=True))
        return valid_area(shapely.Polygon(corners + self.rng.normal(0, 0.5, corners.shape))) or area

    def nearest_to_an_end(self, numbers: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The centres of the outermost nucleus of a clump and of its nearest neighbour."""
        centres = np.array([self.true[number].centroid.coords[0] for number in numbers])
        end = centres[np.linalg.norm(centres - centres.mean(axis=0), axis=1).argmax()]
        return end, centres[np.linalg.norm(centres - end, axis=1).argsort()[1]]

    def line_between(self, one: np.ndarray, other: np.ndarray) -> list[tuple[float, float]]:
        middle, across = (one + other) / 2, (other - one)[::-1] * (0.5, -0.5)
        return [tuple(middle + side * across + self.rng.normal(0, 0.5, 2)) for side in (-1, 1)]

    def best_region(self, seen: Comparison, false: list[int]) -> Area | None:
        """The convex lasso round the most false nuclei that touches no true one."""
        true = shapely.STRtree(list(self.true.values()))
        areas = np.array([seen.found[number] for number in false])
        best, most = None, 1
        for first in areas[:: max(len(areas) // 20, 1)]:
            distances = shapely.distance(first, areas)
            region, count = shapely.Polygon(), 0
            for index in np.argsort(distances)[: np.count_nonzero(distances < LASSO_REACH)]:
                wider = region.union(areas[index].buffer(1, quad_segs=1)).convex_hull
                if not len(true.query(wider, "intersects")):
                    region, count = wider, count + 1
            if count > most:
                best, most = region, count
        return best


def correct(entry: Entry, proposal: Cells, truth: np.ndarray, user: User, tally: Counter[str]) -> Cells:
    tried = set()
    while True:
        cells = compose(entry.work.annotation, proposal, proposal.window)
        seen = Comparison(cells, truth)
        if not tried:
            tally["first F1"] += seen.f1
        gesture = (
            next((g for g in user.gestures(seen) if g[:2] not in tried), None) if seen.f1 < GOAL else None
        )
        if gesture is None:
            tally["reached"] += seen.f1 >= GOAL
            return cells
        tried.add(gesture[:2])
        tally[gesture[0]] += 1
        with suppress(CytosegError):  # A gesture that was refused still counts.
            gesture[2](Editor(entry, cells))


def run(folder: Path, painted: int, limit: int | None) -> None:
    tally: Counter[str] = Counter()
    rng, cache = np.random.default_rng(0), StageCache()
    with tempfile.TemporaryDirectory() as home:
        project = Project.create(home)
        entries, _ = project.add_files(sorted((folder / "images").iterdir())[:limit])
        for index, entry in enumerate(entries):
            stem, pixels = Path(entry.record.name).stem, entry.pixels()
            truth = read_objects(next((folder / "nuclei").glob(f"{stem}.*")))
            if index < painted:
                strokes = read_labels(folder / "strokes" / f"{stem}.png")
                entry.change(replace(entry.work, strokes=entry.work.strokes.written(strokes)))
                tally["stroke"] += sum(ndimage.label(strokes == c, np.ones((3, 3)))[1] for c in (1, 2, 3))
            model = learn(project, cache).model
            assert model is not None
            proposal = propose(entry, model, pixels, Window.of(entry.shape), cache)[1]
            cells = correct(entry, proposal, truth, User(truth, pixels, rng), tally)
            entry.change(entry.work.with_annotation(approved(entry, cells, "simulated")))
            tally["objects"] += len(np.unique(truth)) - 1
        project.close()
    objects, reached, first = (tally.pop(name) for name in ("objects", "reached", "first F1"))
    actions = tally.total()
    print(
        f"{folder.name}: {actions:,} actions for {objects:,} nuclei, {actions / objects:.2f} each. "
        f"Proposals had F1 {first / len(entries):.2f}; {reached} of {len(entries)} images reached {GOAL}."
    )
    print("   ", ", ".join(f"{kind} {count:,}" for kind, count in tally.most_common()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--painted", type=int, default=1, help="how many images get strokes (default 1)")
    parser.add_argument("--limit", type=int, help="use only the first images of each set")
    arguments = parser.parse_args()
    for one in arguments.sets:
        run(one, arguments.painted, arguments.limit)
