"""What a person did to single cells of a slide, in the form that each tile lays over the model's cells."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from napari_cytoseg.batch.recipes import key_of
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cells.annotation import PROPOSAL, Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.proposal import Proposal
from napari_cytoseg.segmentation.result import Result


def texts_of(cells: Mapping[int, CellOutline]) -> object:
    """Outlines as a key takes them."""
    return [(n, [area and area.wkb_hex for area in (c.cell, c.nucleus)]) for n, c in cells.items()]


def corrected_annotation(entry: Entry) -> Annotation | None:
    """The one that follows the model, if any hand has been on it."""
    work = entry.work
    own = work.annotation if work.annotation.follows_model else work.annotations.get(PROPOSAL)
    return (
        own if own and own.follows_model and (own.cells or own.cleared or own.ignored or own.types) else None
    )


@dataclass(frozen=True, eq=False)
class Corrections:
    """One state of them, which later work on the slide does not change."""

    annotation: Annotation
    anchors: np.ndarray
    """As a `Numbering` has them. They say which of the model's cells were typed or replaced."""

    @classmethod
    def of(cls, entry: Entry) -> Self | None:
        """None if no hand has been on the model's cells."""
        own, anchors = corrected_annotation(entry), entry.numbering.anchors
        if entry.has_unread_work:
            raise CytosegError(f"Some of the strokes or corrections of {entry.record.name} cannot be read.")
        if own is None:
            return None
        # Looking around a slide adds anchors. Those that decide nothing must not make a run start anew.
        matters = np.isin(anchors[:, 0], [*own.cells, *own.types])
        beside = [cell.extent.envelope.buffer(cell.extent.envelope.length / 4) for cell in own.cells.values()]
        matters[shapely.STRtree(beside).query(shapely.points(anchors[:, :0:-1]))[0]] = True
        return cls(own, anchors[matters])

    @property
    def outlines_key(self) -> str:
        """Differs between states whose cells could. Anchors are left out, since looking around moves them."""
        own = self.annotation
        unwanted = [[area.wkb_hex for area in areas] for areas in (own.cleared, own.ignored)]
        return key_of(texts_of(own.cells), unwanted)

    @property
    def key(self) -> str:
        """Differs between states whose cells or types could."""
        return key_of(self.outlines_key, sorted(self.annotation.types.items()), sorted(self.clicks.tolist()))

    @once
    def clicks(self) -> np.ndarray:
        """The anchors of the model's own cells that were given a type, and were not deleted since."""
        own = self.annotation
        typed = self.anchors[np.isin(self.anchors[:, 0], list(own.types.keys() - own.cells.keys()))]
        points = shapely.points(typed[:, :0:-1] + 0.5)
        return np.delete(typed, shapely.STRtree([*own.cleared, *own.ignored]).query(points, "within")[0], 0)

    @once
    def type_names(self) -> tuple[str, ...]:
        given = sorted(set(self.annotation.types.values()))
        return type_list(given) if given else ()

    def within(self, window: Window) -> Self | None:
        """Those that bear on the outlines in a window, or None."""
        own, (rows, columns) = self.annotation, window.slices
        frame = shapely.box(columns.start, rows.start, columns.stop, rows.stop)
        points = self.anchors[:, 1:] - window[:2]
        anchors = self.anchors[((points >= 0) & (points < window.shape)).all(axis=1)]
        cleared, ignored = (tuple(filter(frame.intersects, areas)) for areas in (own.cleared, own.ignored))
        anchored = set(anchors[:, 0].tolist())
        cells = {n: cell for n, cell in own.cells.items() if n in anchored or frame.intersects(cell.extent)}
        if not (cells or cleared or ignored):
            return None
        near = replace(own, cells=cells, cleared=cleared, ignored=ignored)
        return replace(self, annotation=near, anchors=anchors)

    def laid_over(self, result: Result, window: Window) -> tuple[Cells, dict[int, int]]:
        """The cells that the viewer shows for the result of a window, under their lasting numbers.

        With them comes the number that each of the model's own has in the result.
        """
        own, found, outliner = self.annotation, result.untyped, result.outliner
        found = replace(found, window=window, attributes={"label": {n: n for n in found.proposed}})
        unused = max([0, *own.cells, *own.types, *self.anchors[:, 0].tolist()]) + 1
        found = Numbering(self.anchors, unused).number(found, own.cells, own.types)
        proposal = Proposal.of(found, outliner and replace(outliner, corner=window[:2]))
        cells = compose(own, proposal, window)
        return cells, {cell: found.attributes["label"][cell] for cell in cells.proposed}
