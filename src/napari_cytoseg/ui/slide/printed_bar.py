"""Taking the pixel size from a scale bar that is printed in the picture."""

import math
from collections.abc import Sequence

from qtpy.QtWidgets import QInputDialog, QWidget

from napari_cytoseg.project.gestures import Point
from napari_cytoseg.ui.layers.tools import Tools
from napari_cytoseg.ui.state.workspace import Workspace

_HINT = "Drag from one end of the picture's scale bar to the other."
# A pixel's error at the ends of a shorter line would be over a tenth of it.
_SHORTEST = 10


def measure_printed_bar(parent: QWidget, workspace: Workspace, tools: Tools) -> None:
    """Wait for a drag, and ask how long it is. Only its ends count, so the hand may waver."""

    def traced(points: Sequence[Point]) -> None:
        entry, pixels = workspace.entry, math.dist(points[0], points[-1])
        if entry is None or pixels < _SHORTEST:
            workspace.status.fail(f"That is too short to measure. {_HINT}")
            return
        tools.choose(None)
        question = f"The line is {pixels:.0f} pixels long. How long is the bar, in µm?"
        length, agreed = QInputDialog.getDouble(parent, "Pixel size", question, 50, 0.01, 1e5, 2)
        if agreed:
            entry.update(pixel_size=float(f"{length / pixels:.4g}"))
            workspace.status.say(f"A pixel of {entry.record.name} is {entry.record.pixel_size:g} µm.")

    tools.trace(_HINT, traced)
