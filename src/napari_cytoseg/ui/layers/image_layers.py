"""Ties the viewer's image layers to the project's images, and follows what the user does with them."""

from collections.abc import Collection

from napari.layers import Image
from napari.utils.events import Event
from qtpy.QtCore import QObject

from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui.layers.image_files import SAMPLE_MARK
from napari_cytoseg.ui.layers.image_intake import ImageIntake
from napari_cytoseg.ui.layers.image_stack import ImageStack
from napari_cytoseg.ui.layers.overlays import Overlays, is_overlay
from napari_cytoseg.ui.layers.placement import overlap, pixel_size_of
from napari_cytoseg.ui.state.signals import deferred
from napari_cytoseg.ui.state.workspace import View, Workspace

_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")


class ImageLayers(QObject):
    """The image worked on is the one that the user sees: the last opened, selected or uncovered."""

    def __init__(self, workspace: Workspace, overlays: Overlays) -> None:
        super().__init__(workspace)
        self._workspace, self._stack = workspace, ImageStack(overlays)
        self._layers = layers = overlays.viewer.layers
        self._entries: dict[Image, Entry] = {}
        self._soon = deferred(self, self._settle)
        self.intake = ImageIntake(workspace, self._stack, overlays.viewer.dims, self._soon)
        self.intake.joined.connect(self._tie)
        workspace.project_replaced.connect(self._forget)
        layers.events.inserted.connect(self._inserted)
        layers.events.removing.connect(self._settle_soon)
        layers.events.removed.connect(self._removed)
        layers.events.reordered.connect(self._settle_soon)
        layers.selection.events.active.connect(self._selected)
        for layer in sorted(self._stack.images, key=lambda o: (o is layers.selection.active, o.visible)):
            self._take_in(layer)

    @property
    def busy(self) -> bool:
        return self._soon.isActive() or self.intake.runner.busy

    @property
    def is_paused(self) -> bool:
        return self._stack.is_paused

    def layer_of(self, entry: Entry | None) -> Image | None:
        """The user's layer that shows `entry`, a visible one if there are several."""
        layers = [layer for layer in self._layers if entry is not None and self._entries.get(layer) is entry]
        return max(reversed(layers), key=lambda layer: layer.visible, default=None)

    def pause(self) -> None:
        """Show the layers that we hid, and leave the user's layers alone until `resume`."""
        self.intake.runner.cancel()
        self._stack.pause()

    def resume(self) -> None:
        stack = self._stack
        stack.is_paused = False
        if (layer := self.layer_of(self._workspace.entry) or stack.own) is not None and layer.visible:
            stack.hide([other for other in stack.covered_by(layer) if other not in self.intake.waiting])
        self._soon.start()

    def close(self, entries: Collection[Entry]) -> None:
        """Take these images out of the viewer."""
        own = self._stack.own
        shown = [own] if own is not None and self._workspace.entry in entries else []
        for layer in [*shown, *(layer for layer, entry in self._entries.items() if entry in entries)]:
            self._layers.remove(layer)
        if self._workspace.entry in entries:
            self._workspace.show(None)

    def present(self, view: View | None) -> None:
        """Bring the view's image into sight, and the overlays onto it. None hides all images."""
        stack = self._stack
        if view is None:
            stack.hide(stack.images)
            return
        self.intake.set_outsiders([])
        layer = self.layer_of(view.entry)
        with stack.arranging():
            if layer is None and view.entry.is_windowed:
                self._tie(layer := stack.make_slide(view.entry), view.entry)
            elif layer is None:
                layer = stack.fill_own(view)
                layer.events.visible.connect(self._settle_soon)
            self._drop_own_in_other_units(layer)
            stack.bring_into_sight(layer, view)
            if not view.entry.record.sample:
                self._drop_painted_sample()

    def _drop_painted_sample(self) -> None:
        """It was only there to be tried, unless the user has worked on it."""
        for layer in self._stack.images:
            entry = self._entries.get(layer)
            if (
                layer.metadata.get(SAMPLE_MARK) is not None
                and layer not in self.intake.waiting
                and not (entry and entry.can_undo)
            ):
                self._layers.remove(layer)

    def _drop_own_in_other_units(self, layer: Image) -> None:
        """napari warns of µm beside pixels, even in hidden layers. Their images stay in the project."""
        for other in filter(self._stack.is_ours, self._stack.images):
            if other.units[-1] != layer.units[-1]:
                self._entries.pop(other, None)
                if other is self._stack.own:
                    self._stack.own = None
                self._layers.remove(other)

    def _forget(self) -> None:
        """The open layers are not another project's images, unless the user selects them."""
        stack, self._entries = self._stack, {}
        self.intake.forget()
        with stack.arranging():
            self._drop_painted_sample()
            for layer in filter(stack.is_ours, stack.images):
                self._layers.remove(layer)
        stack.hide(stack.images)

    def _take_in(self, layer: Image) -> None:
        self._watch(layer)
        self.intake.queue(layer)
        self._soon.start()

    def _tie(self, layer: Image, entry: Entry) -> None:
        self._watch(layer)
        self._entries[layer] = entry

    def _watch(self, layer: Image) -> None:
        layer.events.data.connect(self._data_replaced)
        layer.events.visible.connect(self._settle_soon)
        layer.events.name.connect(self._renamed)
        for name in _TRANSFORMS:
            getattr(layer.events, name).connect(self._transformed)

    def _inserted(self, event: Event) -> None:
        if isinstance(event.value, Image) and not is_overlay(event.value) and not self._stack.is_arranging:
            if not self.is_paused:
                self._workspace.show(None)
            self._take_in(event.value)

    def _data_replaced(self, event: Event) -> None:
        layer, entry = event.source, self._entries.get(event.source)
        if layer.multiscale and entry and entry.source and entry.source.data is layer.data[0]:
            return  # Only the smaller levels are new.
        if layer in self._layers:
            self._release(layer)
            self._take_in(layer)

    def _removed(self, event: Event) -> None:
        if event.value is self._stack.own:
            self._stack.own = None
            if self.layer_of(self._workspace.entry) is None:
                self._workspace.show(None)
        elif isinstance(event.value, Image):
            self._release(event.value)

    def _release(self, layer: Image) -> None:
        """A closed image stops teaching, unless it belongs to a saved project. Its work is always kept."""
        workspace = self._workspace
        self.intake.drop(layer)
        entry = self._entries.pop(layer, None)
        if entry is None or self.layer_of(entry) is not None:
            return
        if entry is workspace.entry:
            workspace.show(None)
        untouched_array = entry.record.path is None and entry.record.state == "new"
        if workspace.project.is_unsaved or untouched_array:
            workspace.project.remove(entry)
        entry.close()

    def _selected(self, event: Event) -> None:
        layer = event.value
        # napari also selects a neighbour when a layer is added or deleted.
        if self._stack.is_arranging or self.is_paused or self._soon.isActive():
            return
        if isinstance(layer, Image) and not is_overlay(layer) and layer is not self._stack.own:
            self._turn_to(layer)

    def _turn_to(self, layer: Image) -> None:
        if layer not in self._entries:
            self.intake.queue(layer)
            self.intake.identify()
        elif self._entries[layer] is not self._workspace.entry:
            self._workspace.show(self._entries[layer])

    def _settle_soon(self, _: object) -> None:
        if not self._stack.is_arranging:
            self._soon.start()

    def _settle(self) -> None:
        workspace, stack = self._workspace, self._stack
        if self.is_paused:
            return
        if self.intake.waiting:
            self.intake.identify()
            return
        visible = stack.visible
        if workspace.entry is None:
            candidates = [layer for layer in visible or stack.images if layer in self._entries]
        elif (shown := self.layer_of(workspace.entry) or stack.own) is None or workspace.view is None:
            return
        elif shown.visible:
            candidates = [layer for layer in visible[visible.index(shown) + 1 :] if overlap(layer, shown)]
        else:
            candidates = visible
        if candidates and candidates[-1] is stack.own:
            stack.hide(candidates[-1:])
        elif candidates:
            self._turn_to(candidates[-1])

    def _renamed(self, event: Event) -> None:
        entry = self._entries.get(event.source)
        if entry is not None and entry.record.path is None:
            entry.update(name=event.source.name)

    def _transformed(self, event: Event) -> None:
        if (entry := self._entries.get(event.source)) is None:
            return
        entry.update(pixel_size=pixel_size_of(event.source) or entry.record.pixel_size)
        view = self._workspace.view
        if view is not None and view.entry is entry:
            self._stack.place_overlays(event.source, view.window)
