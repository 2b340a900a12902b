"""The colour of each cell type, which the viewer, the exports and the reports share."""

from collections.abc import Iterable

from napari_cytoseg.cells.drawing import TYPE_COLORS

NOT_A_CELL = "Not a cell"
"""The type that is always there, for debris."""
NOT_A_CELL_COLOR = (128, 128, 128)


def type_colors(names: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    """RGB by name. A type's place in the list decides, so adding one at the end recolours no other."""
    own = [name for name in dict.fromkeys(names) if name != NOT_A_CELL]
    colors = {name: TYPE_COLORS[place % len(TYPE_COLORS)] for place, name in enumerate(own)}
    return colors | {NOT_A_CELL: NOT_A_CELL_COLOR}
