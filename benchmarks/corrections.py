"""Counts the gestures that a simulated user needs to bring 90% of a set's cells to an IoU of 0.8.

    python benchmarks/corrections.py DATA/marrow --painted 12
    python benchmarks/corrections.py DATA/pap-clumps

Each set has images/, strokes/, truth/, nuclei/ and cells/, which holds a stack of whole masks for each image.
The model learns from the strokes of the first images and the others are mended or, by default, each image is
segmented from its own strokes. The user makes the docks' own corrections with what can be seen: a click near
the middle of a nucleus, a straight drag from there to near the true border, and a lasso only where those
have failed. Every gesture counts, also one that is refused or has to be undone.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image
from scipy.optimize import linear_sum_assignment

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area, trace_labels, trace_mask, valid_area
from napari_cytoseg.core.cache import NO_CACHE
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.editor import Correction, Editor
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.gestures import Point, lobes, shared_area, without
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposal import Proposal
from napari_cytoseg.project.proposing import propose
from napari_cytoseg.project.reshaping import radius_of

GOOD_IOU, GOAL = 0.8, 0.9
MOST_TRIES = 5
"""On one cell, before it is left for the lasso."""
# In radii of the cell: how far a drag stops short of the true border, and how much the hand shakes.
SHORT, SHAKE = 0.08, 0.03
BRUSH = 6
SPOILED = 0.5
"""The IoU that other cells must lose for the user to undo a gesture."""


class Gesture(NamedTuple):
    kind: str
    correction: Correction


@lru_cache(100_000)
def iou(one: Area, other: Area) -> float:
    shared = shared_area(one, other)
    return shared / (one.area + other.area - shared)


class Field:
    """One image in the hands of the user."""

    def __init__(self, entry: Entry, proposal: Proposal, folder: Path, rng: np.random.Generator) -> None:
        self.entry, self.proposal, self.pixels, self.rng = entry, proposal, entry.pixels(), rng
        stem = Path(entry.record.name).stem
        nuclei, known = (
            np.asarray(Image.open(folder / part / f"{stem}.png")) for part in ("nuclei", "truth")
        )
        masks, cores = np.load(folder / "cells" / f"{stem}.npz")["masks"], trace_labels(nuclei.astype(int))
        self.true = [CellOutline(n, trace_mask(mask), cores.get(n)) for n, mask in enumerate(masks, 1)]
        self.known = known > 0
        self.tries: Counter[int] = Counter()
        self.deleted: set[int] = set()
        self.look()

    def look(self) -> None:
        """Pair each true cell with one on show, by outline and by nucleus."""
        self.cells = compose(self.entry.work.annotation, self.proposal, self.proposal.window)
        self.found = self.cells.outlines.cells
        ious, holds = np.zeros((2, len(self.true), len(self.found)))
        tree = shapely.STRtree([cell.extent for cell in self.found])
        for t, f in tree.query([cell.extent for cell in self.true], "intersects").T:
            true, found = self.true[t], self.found[f]
            ious[t, f] = iou(true.extent, found.extent)
            holds[t, f] = shared_area(true.nucleus or true.extent, found.nucleus) > 0
        pairs = zip(*linear_sum_assignment(-(ious + holds) * (holds + (ious > 0.5) > 0)), strict=True)
        self.match = {t: self.found[f] for t, f in pairs if holds[t, f] or ious[t, f] > 0.5}
        self.ious = np.array(
            [iou(t.extent, self.match[i].extent) if i in self.match else 0 for i, t in enumerate(self.true)]
        )

    def make(self, gesture: Gesture, tally: Counter[str]) -> None:
        tally[gesture.kind] += 1
        with suppress(cytoseg.CytosegError):
            gesture.correction(Editor(self.entry, self.cells, outliner=self.proposal.outliner))
        self.look()

    def false_cell(self) -> CellOutline | None:
        """One that stands for no true cell, and whose nucleus lies where everything is outlined."""
        matched = {cell.id for cell in self.match.values()} | self.deleted
        for cell in self.found:
            x, y = self.middle(cell, 0)
            if cell.id not in matched and self.known[int(y), int(x)]:
                return cell
        return None

    def middle(self, cell: CellOutline, shake: float = 0.15) -> Point:
        core = max(lobes(cell.nucleus or cell.extent), key=shapely.area)
        centre = shapely.maximum_inscribed_circle(core, 0.5).coords[0]
        return tuple(centre + self.rng.normal(0, shake * radius_of(core), 2))

    def mending(self, index: int) -> Gesture:
        true = self.true[index]
        if (found := self.match.get(index)) is None:
            return self.adding(true)
        for lobe in lobes(found.nucleus) if len(lobes(found.nucleus)) > 1 else []:
            if shared_area(lobe, true.extent) < lobe.area / 2:
                point = lobe.representative_point().coords[0]
                return Gesture("click", lambda editor, point=point: editor.add_at(point, self.pixels))
        missing, extra = (
            max(lobes(without(one, other)), key=shapely.area, default=shapely.Polygon())
            for one, other in ((true.extent, found.extent), (found.extent, true.extent))
        )
        radius, start = radius_of(true.extent), self.middle(found)
        if missing.area > extra.area:
            kind, end = "drag out", self.deepest(missing, found.extent, SHORT * radius)
        else:
            towards = shapely.LineString([start, self.deepest(extra, true.extent, 0)])
            within = shapely.get_coordinates(towards.intersection(true.extent) or towards)
            kind, end = "drag in", within[np.linalg.norm(within - start, axis=1).argmax()]
        path = [start, tuple(end + self.rng.normal(0, SHAKE * radius, 2))]
        return Gesture(kind, lambda editor: editor.move_border(path, BRUSH, "cell"))

    def adding(self, true: CellOutline) -> Gesture:
        """A click or, where its nucleus runs into another's, a line between the two."""
        point = self.middle(true)
        for index, found in self.match.items():
            other = self.middle(self.true[index], 0)
            if any(lobe.covers(shapely.MultiPoint([point, other])) for lobe in lobes(found.nucleus)):
                middle, across = np.add(point, other) / 2, np.subtract(other, point)[::-1] * (0.5, -0.5)
                cut = [tuple(middle - across), tuple(middle + across)]
                return Gesture("split", lambda editor, cut=cut: editor.split(cut))
        return Gesture("click", lambda editor: editor.add_at(point, self.pixels))

    def deepest(self, area: Area, away_from: Area, margin: float) -> np.ndarray:
        corners = shapely.get_coordinates(area.buffer(-margin) or area)
        return corners[shapely.distance(away_from, shapely.points(corners)).argmax()]

    def lasso(self, index: int) -> Gesture:
        true = self.true[index].extent
        border = max(lobes(true), key=shapely.area).exterior
        corners = shapely.get_coordinates(border.interpolate(np.arange(24) / 24, normalized=True))
        area = valid_area(
            shapely.Polygon(corners + self.rng.normal(0, SHAKE * radius_of(true), corners.shape))
        )
        return Gesture("lasso", lambda editor: editor.add_cell(area))


def fields_of(folder: Path, painted: int, project: Project) -> Iterator[Field]:
    paths, rng = sorted((folder / "images").iterdir()), np.random.default_rng(0)
    strokes = [cytoseg.read_labels(folder / "strokes" / f"{path.stem}.png") for path in paths]
    model = painted and cytoseg.train(list(map(cytoseg.read_image, paths[:painted])), strokes[:painted])
    for entry, own in zip(project.add_files(paths[painted:])[0], strokes[painted:], strict=True):
        pixels = entry.pixels()
        if not painted:
            entry.change(replace(entry.work, strokes=entry.work.strokes.written(own)))
            model = cytoseg.train([pixels], [own])
        yield Field(entry, propose(entry, model, pixels, Window.of(entry.shape), NO_CACHE)[1], folder, rng)


def mend(fields: list[Field]) -> Counter[str]:
    """False cells go first. Then each wrong cell is mended in turn, the missed ones first, until the goal."""
    tally: Counter[str] = Counter()

    def is_done() -> bool:
        return share_good(fields) >= GOAL

    for field in fields:
        while cell := field.false_cell():
            field.deleted.add(cell.id)
            point = field.middle(cell, 0)
            field.make(Gesture("delete", lambda editor, point=point: editor.delete(point)), tally)
    for is_last_resort in (False, False, True):
        wrong = [(field, index) for field in fields for index in np.flatnonzero(field.ious < GOOD_IOU)]
        for field, index in sorted(wrong, key=lambda one: one[1] in one[0].match):
            if is_last_resort and field.ious[index] < GOOD_IOU and not is_done():
                field.make(field.lasso(index), tally)
            while field.ious[index] < GOOD_IOU and field.tries[index] < MOST_TRIES and not is_done():
                field.tries[index] += 1
                others, work = np.delete(field.ious, index).sum(), field.entry.work
                field.make(field.mending(index), tally)
                if field.entry.work is work:
                    field.tries[index] += MOST_TRIES // 2
                elif np.delete(field.ious, index).sum() < others - SPOILED:
                    field.make(Gesture("undo", lambda _, entry=field.entry: str(entry.undo())), tally)
                    field.tries[index] = MOST_TRIES
    return tally


def share_good(fields: list[Field]) -> float:
    return float(np.mean(np.concatenate([field.ious for field in fields]) >= GOOD_IOU))


def report(name: str, fields: list[Field]) -> None:
    first, count = share_good(fields), sum(len(field.true) for field in fields)
    tally = mend(fields)
    print(
        f"{name}: {count} cells, {first:.0%} good at first and {share_good(fields):.0%} at the end. "
        f"{tally.total()} gestures, {tally.total() / count:.2f} a cell, of which {tally['lasso']} lassos."
    )
    print("   ", ", ".join(f"{kind} {number}" for kind, number in tally.most_common()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--painted", type=int, default=0, help="how many of the first images teach the rest")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        project = Project.create(home)
        report(arguments.set.name, list(fields_of(arguments.set, arguments.painted, project)))
        project.close()
