"""The cells on show: the model's proposal with an annotation laid over it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import paint_cells
from napari_cytoseg.cells.polygons import covered, paint_areas
from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.core.window import Window

# A proposed cell gives way when this much of its nucleus lies where a hand has been. It is above one half,
# so that a corrected cell does not take with it a neighbour that retraining has fused to it.
_CLAIMED_SHARE = 0.6


def compose(annotation: Annotation, proposal: Cells | None, window: Window) -> Cells:
    """The annotation's own cells and, if it follows the model, the proposed ones that they leave room for."""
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

    claimed = [*filter(None, (area for c in own for area in (c.cell, c.nucleus))), *annotation.cleared]
    unwanted = covered([*claimed, *annotation.ignored], window)
    cells, nuclei = in_parallel(np.copy, (proposal.cells, proposal.nuclei))
    proposed, first_lobe = dict(proposal.proposed), int(nuclei.max()) + 1
    for cell, box in proposal.proposed.items():
        if cell in annotation.cells or unwanted[box].any():
            mine = cells[box] == cell
            core = mine & (nuclei[box] > 0)
            if (
                cell in annotation.cells
                or unwanted[box][core if core.any() else mine].mean() >= _CLAIMED_SHARE
            ):
                cells[box][mine] = nuclei[box][mine] = 0
                del proposed[cell]
    for labels in (cells, nuclei):
        paint_areas(labels, claimed, 0, window[:2])
    paint_cells(own, cells, nuclei, window[:2], first_lobe)
    return Cells.from_labels(
        cells,
        nuclei,
        lambda: proposal.masks,
        corner=window[:2],
        boxes=proposed,
        annotation=annotation,
        attributes=attributes,
        glass=proposal.glass,
        shading=proposal.shading,
        taught=proposal.taught,
    )
