"""Where other docks leave sets of cells, such as a slide's, for the Review dock to show."""

from qtpy.QtCore import QObject, Signal

from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.ui.state.session import Session


class CellSets(QObject):
    changed = Signal(str)
    """The name of the set that was offered or withdrawn."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.sets: dict[str, CellSet] = {}

    def offer(self, name: str, cells: CellSet | None) -> None:
        """A set replaces the one of its name, and None withdraws it."""
        if cells is None:
            self.sets.pop(name, None)
        else:
            self.sets[name] = cells
        self.changed.emit(name)


def cell_sets_of(session: Session) -> CellSets:
    return session.findChild(CellSets) or CellSets(session)
