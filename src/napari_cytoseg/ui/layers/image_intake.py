"""Takes the user's image layers into the project."""

from weakref import WeakSet

from napari.components import Dims
from napari.layers import Image
from qtpy.QtCore import QObject, QTimer, Signal

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.giving import with_clicks
from napari_cytoseg.project.record import Record
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.project.work import Work
from napari_cytoseg.ui.layers.image_files import SAMPLE_CLICKS, SAMPLE_MARK, IdentifiedImage, LayerSnapshot
from napari_cytoseg.ui.layers.image_stack import ImageStack
from napari_cytoseg.ui.layers.placement import go_to_plane, pixel_size_of, plane_in_view
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.workspace import Workspace


class ImageIntake(QObject):
    """A layer joins a saved project only when the user says so."""

    joined = Signal(object, object)
    """A layer, and the entry that it shows."""
    outsiders_changed = Signal()

    def __init__(self, workspace: Workspace, stack: ImageStack, dims: Dims, settling: QTimer) -> None:
        """`settling` runs while the layers are changing, and leads to `identify` if any are `waiting`."""
        super().__init__(workspace)
        self._workspace, self._stack, self._dims, self._settling = workspace, stack, dims, settling
        self.waiting: list[Image] = []
        """The last of them will be worked on."""
        self.outsiders: list[Image] = []
        """The layers that were opened or selected last, if the saved project does not hold them."""
        self.notes: dict[Entry, str] = {}
        """What the user should know of how an image was read."""
        self.runner = Runner(workspace.status, quiet=True)
        self._admitted: WeakSet[Image] = WeakSet()

    def queue(self, layer: Image) -> None:
        self.waiting = [*(other for other in self.waiting if other is not layer), layer]

    def drop(self, layer: Image) -> None:
        self.waiting = [other for other in self.waiting if other is not layer]
        self.set_outsiders([other for other in self.outsiders if other is not layer])

    def forget(self) -> None:
        self.runner.cancel()
        self.waiting, self.notes = [], {}
        self._admitted.clear()
        self.set_outsiders([])

    def admit(self) -> None:
        """Add the outsiders to the project."""
        self._admitted.update(self.outsiders)
        for layer in self.outsiders:
            self.queue(layer)
        self.set_outsiders([])
        self._settling.start()

    def set_outsiders(self, layers: list[Image]) -> None:
        if layers != self.outsiders:
            self.outsiders = layers
            self.outsiders_changed.emit()

    def identify(self) -> None:
        layers = list(self.waiting)
        snapshots = list(map(LayerSnapshot.of, layers))

        def identify() -> list[IdentifiedImage | CytosegError]:
            found: list[IdentifiedImage | CytosegError] = []
            for index, one in enumerate(snapshots):
                report("Reading images", index / len(snapshots))
                try:
                    found.append(one.identify())
                except CytosegError as error:
                    found.append(CytosegError(f"{one.name}: {error}"))
            return found

        self.runner.submit(identify, lambda found: self._adopt(layers, found))

    def _adopt(self, layers: list[Image], found: list[IdentifiedImage | CytosegError]) -> None:
        if layers != self.waiting or self._settling.isActive():
            self._settling.start()
            return
        self.waiting = []
        workspace, outsiders = self._workspace, []
        for layer, identity in zip(layers, found, strict=True):
            if isinstance(identity, CytosegError):
                continue
            if self._may_join(layer, identity.record):
                entry = self._join(layer, identity)
            else:
                outsiders.append(layer)
        if isinstance(found[-1], CytosegError):
            workspace.show(None)
            workspace.status.fail(str(found[-1]))
        elif layers[-1] in outsiders:
            workspace.show(None)
            self._stack.show_outsider(layers[-1])
            self.set_outsiders(outsiders)
            workspace.status.say("Add this image to the project to work on it, or close the project first.")
        else:
            workspace.show(entry)

    def _may_join(self, layer: Image, record: Record) -> bool:
        project = self._workspace.project
        is_known = any(entry.record.checksum == record.checksum for entry in project.entries)
        return project.is_unsaved or record.sample or is_known or layer in self._admitted

    def _join(self, layer: Image, identity: IdentifiedImage) -> Entry:
        self._admitted.discard(layer)
        (entry,) = self._workspace.project.add(identity.record)
        entry.source = identity.source
        entry.update(shape=identity.record.shape, pixel_size=pixel_size_of(layer) or entry.record.pixel_size)
        if identity.correction:
            self.notes[entry] = identity.correction
            layer = self._stack.replace(layer, identity.source.data)
        self.joined.emit(layer, entry)
        if entry.record.state != "new":
            go_to_plane(self._dims, layer, entry)
            return entry
        entry.update(plane=plane_in_view(self._dims, layer, entry))
        if (strokes := layer.metadata.get(SAMPLE_MARK)) is not None:
            work = Work(Strokes(entry.shape).written(strokes))
            entry.change(with_clicks(entry, work, layer.metadata.get(SAMPLE_CLICKS, ())), undoable=False)
        return entry
