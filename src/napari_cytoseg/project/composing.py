"""The cells on show: the model's proposal with an annotation laid over it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import shapely

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline, paint_cells
from napari_cytoseg.cells.overlaps import overlapping_outlines
from napari_cytoseg.cells.polygons import covered, paint_areas
from napari_cytoseg.core.classes import CYTOPLASM
from napari_cytoseg.core.threads import in_parallel, once
from napari_cytoseg.core.window import Box, Window
from napari_cytoseg.project.proposal import Mask, Proposal
from napari_cytoseg.project.settling import Settling

# A proposed nucleus gives way when this much of it lies where a hand has been.
_CLAIMED_SHARE = 0.6
_NEAR = 3


@dataclass(frozen=True, eq=False, repr=False)
class _Composed(Cells):
    beneath: Collection[int] = ()
    """The annotation's own cells that one of the model's lies on."""

    @once
    def drawn_overlapping(self) -> list[CellOutline]:
        own = self.annotation.cells
        ids = {*self.beneath, *(cell.id for cell in overlapping_outlines(list(own.values())))}
        return [own[cell] for cell in sorted(ids)]


def compose(annotation: Annotation, proposal: Cells | None, window: Window) -> Cells:
    """The annotation's own cells and, if it follows the model, the proposed ones, settled around them."""
    own = list(annotation.cells.values())
    attributes: dict[str, Mapping[int, Any]] = {"type": annotation.types, "verdict": annotation.verdicts}
    if proposal is None:
        return Cells(window, annotation, attributes)
    if not annotation.follows_model:
        return Cells(
            window, annotation, attributes, proposal.glass, proposal.taught, shading=proposal.shading
        )
    if (confidence := proposal.attributes.get("confidence")) is not None:
        attributes["confidence"] = {n: value for n, value in confidence.items() if n not in annotation.cells}
    if not (own or annotation.cleared or annotation.ignored):
        return replace(proposal, annotation=annotation, attributes=attributes)

    found = proposal if isinstance(proposal, Proposal) else Proposal.of(proposal)
    cells, nuclei = in_parallel(np.copy, (found.cells, found.nuclei))
    by_hand, first_lobe = covered([cell.extent for cell in own], window), int(nuclei.max()) + 1
    areas = np.array([*(cell.extent for cell in own), *annotation.cleared, *annotation.ignored], object)
    gone = _give_way(found, annotation, _rows_near(found, shapely.bounds(areas)), by_hand, cells, nuclei)
    is_gone = np.isin(found.ids, list(gone))
    rows = _rows_near(found, np.vstack([shapely.bounds(areas), found.bounds[is_gone]]))
    rows = rows[~is_gone[rows]]
    settled = (
        Settling(found, annotation, gone, nuclei).masks(rows, by_hand) if CYTOPLASM in found.taught else {}
    )
    for cell in settled:
        box = found.proposed[cell]
        cells[box][(cells[box] == cell) & (nuclei[box] == 0)] = 0
    paint_cells(own, cells, nuclei, window[:2], first_lobe)

    masks = {cell: settled.get(cell) or found.whole(cell) for cell in found.ids[rows].tolist()}
    beneath = _paint_among(own, masks, found, cells, nuclei, first_lobe)
    boxes = {cell: box for cell, box in found.proposed.items() if cell not in gone}
    hidden = {}
    for cell, (part, mask) in masks.items():
        shown = cells[part.slices] == cell
        if not shown.any():
            del boxes[cell]
        elif cell in settled or cell in found.masks or not np.array_equal(shown, mask):
            boxes[cell], hidden[cell] = _box_of(shown, part), (part, mask)
    return _Composed.from_labels(
        cells,
        nuclei,
        lambda: {**found.masks, **hidden},
        corner=window[:2],
        boxes=boxes,
        annotation=annotation,
        attributes=attributes,
        glass=found.glass,
        shading=found.shading,
        taught=found.taught,
        beneath=beneath,
        flags=found.flags,
    )


def _rows_near(proposal: Proposal, bounds: np.ndarray) -> np.ndarray:
    return np.unique(proposal.tree.query(shapely.box(*(bounds + _NEAR * np.array((-1, -1, 1, 1))).T))[1])


def _box_of(mask: np.ndarray, window: Window) -> Box:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Window(top, left, height, width).moved(*window[:2]).slices


def _give_way(
    proposal: Proposal,
    annotation: Annotation,
    rows: np.ndarray,
    by_hand: np.ndarray,
    cells: np.ndarray,
    nuclei: np.ndarray,
) -> set[int]:
    """Rub out the nuclei that a hand has replaced or deleted, and return the cells that went with them."""
    cores = [cell.nucleus for cell in annotation.cells.values() if cell.nucleus]
    # A cell that was drawn with no nucleus can be known again only by its place and size.
    hollow = [cell.extent for cell in annotation.cells.values() if not cell.nucleus]
    sizes = paint_areas(
        np.zeros(cells.shape, np.int32), hollow, [round(a.area) for a in hollow], proposal.window[:2]
    )
    unwanted = covered([*cores, *annotation.cleared, *annotation.ignored], proposal.window)
    gone = annotation.cells.keys() & proposal.proposed.keys()
    for cell in set(proposal.ids[rows].tolist()) - gone:
        box = proposal.proposed[cell]
        mine = cells[box] == cell
        if hollow and np.mean(np.abs(sizes[box][mine] / mine.sum() - 1) < 0.5) >= _CLAIMED_SHARE:
            gone.add(cell)
        elif not (core := mine & (nuclei[box] > 0)).any():
            if (unwanted[box] | by_hand[box])[mine].mean() >= _CLAIMED_SHARE:
                gone.add(cell)
        elif (claimed := unwanted[box][core]).any():
            lobe = np.unique(nuclei[box][core], return_inverse=True)[1]
            is_lost = np.bincount(lobe, claimed) >= _CLAIMED_SHARE * np.bincount(lobe)
            nuclei[box][core] *= ~is_lost[lobe]
            if is_lost.all():
                gone.add(cell)
    for cell in gone:
        box = proposal.proposed[cell]
        mine = cells[box] == cell
        cells[box][mine] = nuclei[box][mine] = 0
    return gone


def _paint_among(
    own: list[CellOutline],
    masks: Mapping[int, Mask],
    proposal: Proposal,
    cells: np.ndarray,
    nuclei: np.ndarray,
    first_lobe: int,
) -> set[int]:
    """Show the model's cells where none is, or a larger own one. Returns the own ones that they lie on."""
    ids = np.array([0, *(cell.id for cell in own)])
    sizes = np.zeros(max(ids.max(), proposal.ids.max(initial=0)) + 1)
    sizes[ids] = np.inf, *shapely.area([cell.extent for cell in own])
    areas, beneath = {cell: np.count_nonzero(mask) for cell, (_, mask) in masks.items()}, set()
    for cell in sorted(areas, key=areas.__getitem__):
        window, mask = masks[cell]
        flat, lobes = cells[window.slices], nuclei[window.slices]
        if not (others := mask & (flat != cell)).any():
            continue
        under, lobe = flat[others], lobes[others]
        is_nucleus = (lobe > 0) & (lobe < first_lobe) & (proposal.cells[window.slices][others] == cell)
        on_top = is_nucleus | ((lobe == 0) & (sizes[under] > areas[cell]))
        beneath.update(np.unique(under[on_top]).tolist())
        flat[others] = np.where(on_top, cell, under)
    return beneath - {0}
