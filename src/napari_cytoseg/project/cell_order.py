"""Which of a project's typed cells a gallery shows, and in what order."""

from typing import Literal, NamedTuple

import numpy as np

from napari_cytoseg.cell_types.ranking import most_instructive, unusualness
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.project.typed_cells import TypedCells

SUGGESTIONS = 24
"""A screenful, since each type that is given changes what would teach most."""


class Order(NamedTuple):
    kind: Literal["column", "suggested", "probability", "unusual"]
    name: str = ""
    """The column, the type whose probability counts, or the type that is normal."""


class Listing(NamedTuple):
    """What the user asks to see."""

    order: Order
    descending: bool = True
    grouped: bool = True
    only: str | None = None
    """One type, whether or not the filters leave it out. Otherwise, every cell that counts."""
    left_out: bool = False
    """The cells that do not count instead."""


class Arrangement(NamedTuple):
    rows: np.ndarray
    groups: list[tuple[str, int]]
    """Each type and how many of the rows, in turn, have it. Empty if they are not grouped."""
    values: np.ndarray
    """For each row of the table, the figure to show beneath its picture."""


def arrange(cells: TypedCells, listing: Listing) -> Arrangement:
    """A `CytosegError` says what the order still needs."""
    is_listed = (cells.left_out != "") == listing.left_out
    if listing.only is not None:
        is_listed = (cells.types == listing.only) & np.isin(cells.left_out, ("", "type"))
    rows, (kind, name) = np.flatnonzero(is_listed), listing.order
    values = cells.table["type_probability"].to_numpy()
    if kind == "suggested":
        held_out = [cells.rows_in(entry) for entry in cells.learner.project.held_out()]
        rows = np.setdiff1d(rows[~cells.given[rows]], np.concatenate([rows[:0], *held_out]))
        if len(rows):
            rows = rows[most_instructive(cells.learner.classifier, cells.features[rows], SUGGESTIONS)]
    else:
        if kind == "unusual":
            rows = rows[~(cells.given & (cells.types == name))[rows]]
        values = _values(cells, listing.order)
        ranked = cells.table.assign(key=values)["key"].iloc[rows]
        rows = ranked.sort_values(ascending=not listing.descending, kind="stable").index.to_numpy()
    if not listing.grouped:
        return Arrangement(rows, [], values)
    groups = {name: rows[cells.types[rows] == name] for name in (*cells.names, "")}
    counts = [(name, len(own)) for name, own in groups.items() if len(own)]
    return Arrangement(np.concatenate(list(groups.values())), counts, values)


def _values(cells: TypedCells, order: Order) -> np.ndarray:
    kind, name = order
    if kind == "unusual":
        examples = cells.learner.examples
        normal = examples.rows[np.array(examples.types, object) == name]
        confidence = np.asarray(cells.table.get("confidence", 1), float)
        return unusualness(normal, cells.features, confidence) if len(cells.features) else np.empty(0)
    if kind == "probability":
        if name not in cells.probabilities:
            raise CytosegError(f"Click a few cells of {name}, and of another type, to rank the others.")
        return cells.probability_of(name)
    return cells.table[name if name in cells.table else "cell"].to_numpy()
