"""Ties the viewer's image layers to the project's images, and keeps the one being worked on in sight."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

import numpy as np
from napari.layers import Image
from napari.utils.events import Event
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.giving import with_clicks
from napari_cytoseg.project.record import Record
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.project.work import Work
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.layers.image_files import SAMPLE_CLICKS, SAMPLE_MARK, IdentifiedImage, LayerSnapshot
from napari_cytoseg.ui.layers.overlays import Overlays, is_overlay, reveal
from napari_cytoseg.ui.layers.placement import (
    go_to_plane,
    overlap,
    pixel_size_of,
    plane_affine,
    plane_in_view,
)
from napari_cytoseg.ui.layers.pyramid import pyramid_of, slide_style
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import deferred
from napari_cytoseg.ui.state.workspace import View, Workspace

_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")


class ImageLayers(QObject):
    """The image worked on is the one that the user sees: the last opened, selected or uncovered.

    Images that the user did not open as layers take turns in one layer of our own.
    A layer joins a saved project only when the user says so.
    """

    outsiders_changed = Signal()

    def __init__(self, workspace: Workspace, overlays: Overlays) -> None:
        super().__init__(workspace)
        self._workspace, self._overlays = workspace, overlays
        self._layers = layers = overlays.viewer.layers
        self._entries: dict[Image, Entry] = {}
        self._waiting: list[Image] = []
        self.outsiders: list[Image] = []
        """The layers that were opened or selected last, if the saved project does not hold them."""
        self._admitted: WeakSet[Image] = WeakSet()
        self._notes: dict[Entry, str] = {}
        self._own: Image | None = None
        self._own_slides: WeakSet[Image] = WeakSet()
        self._hidden: WeakSet[Image] = WeakSet()
        """The user's layers that we hid."""
        self._in_sight = WeakSet(layer for layer in self._images() if layer.visible)
        """The camera is where the user wants it for these."""
        self._arranging = self.is_paused = False
        self._identifier = Runner(workspace.status, quiet=True)
        self._soon = deferred(self, self._settle)
        workspace.project_replaced.connect(self._forget)
        layers.events.inserted.connect(self._inserted)
        layers.events.removing.connect(self._settle_soon)
        layers.events.removed.connect(self._removed)
        layers.events.reordered.connect(self._settle_soon)
        layers.selection.events.active.connect(self._selected)
        for layer in self._images():
            self._watch(layer)
        self._waiting.sort(key=lambda layer: (layer is layers.selection.active, layer.visible))

    @property
    def busy(self) -> bool:
        return self._soon.isActive() or self._identifier.busy

    def layer_of(self, entry: Entry | None) -> Image | None:
        """The user's layer that shows `entry`, a visible one if there are several."""
        layers = [layer for layer in self._layers if entry is not None and self._entries.get(layer) is entry]
        return max(reversed(layers), key=lambda layer: layer.visible, default=None)

    def note(self, entry: Entry) -> str:
        return self._notes.get(entry, "")

    def admit(self) -> None:
        """Add the outsiders to the project."""
        self._admitted.update(self.outsiders)
        self._waiting += [layer for layer in self.outsiders if layer not in self._waiting]
        self._set_outsiders([])
        self._soon.start()

    def _set_outsiders(self, layers: list[Image]) -> None:
        if layers != self.outsiders:
            self.outsiders = layers
            self.outsiders_changed.emit()

    def _may_join(self, layer: Image, record: Record) -> bool:
        project = self._workspace.project
        is_known = any(entry.record.checksum == record.checksum for entry in project.entries)
        return project.is_unsaved or record.sample or is_known or layer in self._admitted

    def _drop_painted_sample(self) -> None:
        """It was only there to be tried, unless the user has worked on it."""
        for layer in self._images():
            entry = self._entries.get(layer)
            if (
                layer.metadata.get(SAMPLE_MARK) is not None
                and layer not in self._waiting
                and not (entry and entry.can_undo)
            ):
                self._layers.remove(layer)

    def _forget(self) -> None:
        """The open layers are not another project's images, unless the user selects them."""
        self._identifier.cancel()
        self._entries, self._waiting, self._notes = {}, [], {}
        self._admitted.clear()
        self._set_outsiders([])
        with self._arrange():
            self._drop_painted_sample()
            for layer in self._images():
                if layer is self._own or layer in self._own_slides:
                    self._layers.remove(layer)
        self._hide(self._images())

    def pause(self) -> None:
        """Show the layers that we hid, and leave the user's layers alone until `resume`."""
        self.is_paused = True
        self._identifier.cancel()
        with self._arrange():
            while self._hidden:
                reveal(self._hidden.pop())

    def resume(self) -> None:
        self.is_paused = False
        if (layer := self.layer_of(self._workspace.entry) or self._own) is not None and layer.visible:
            self._hide([other for other in self._covered_by(layer) if other not in self._waiting])
        self._soon.start()

    def close(self, entries: Collection[Entry]) -> None:
        """Take these images out of the viewer."""
        shown = [self._own] if self._own is not None and self._workspace.entry in entries else []
        for layer in [*shown, *(layer for layer, entry in self._entries.items() if entry in entries)]:
            self._layers.remove(layer)
        if self._workspace.entry in entries:
            self._workspace.show(None)

    def present(self, view: "View | None") -> None:
        """Bring the view's image into sight, and the overlays onto it. None hides all images."""
        if view is None:
            self._hide(self._images())
            return
        self._set_outsiders([])
        layer = self.layer_of(view.entry)
        with self._arrange():
            if layer is None:
                layer = self._make_slide(view.entry) if view.entry.is_windowed else self._fill_own(view)
            self._drop_own_in_other_units(layer)
            self._place(layer, view.window)
            if layer not in self._layers:
                top = max(map(self._layers.index, self._images()), default=-1)
                internals.insert_unselected(self._layers, top + 1, layer)
            reveal(layer)
            self._hide(covered := self._covered_by(layer))
            if not view.entry.record.sample:
                self._drop_painted_sample()
            self._overlays.lift()
            is_other_size = any(not np.array_equal(o.extent.world, layer.extent.world) for o in covered)
            if layer is self._own or (is_other_size and not view.entry.is_windowed):
                self._overlays.camera.fit(view.window.shape)
            elif view.entry.is_windowed and layer not in self._in_sight:
                self._overlays.viewer.fit_to_view(layers=[layer])
            self._in_sight = WeakSet([layer])

    @contextmanager
    def _arrange(self) -> Iterator[None]:
        """What we do to the layers must not be taken for the user's wishes."""
        before, self._arranging = self._arranging, True
        try:
            yield
        finally:
            self._arranging = before

    def _place(self, layer: Image, window: Window) -> None:
        self._overlays.place(plane_affine(layer, window), layer.units[-2:])

    def _images(self) -> list[Image]:
        return [layer for layer in self._layers if isinstance(layer, Image) and not is_overlay(layer)]

    def _covered_by(self, layer: Image) -> list[Image]:
        return [o for o in self._images() if o is not layer and o.visible and overlap(layer, o)]

    def _hide(self, layers: list[Image]) -> None:
        with self._arrange():
            for layer in layers:
                if layer.visible and not self.is_paused:
                    layer.visible = False
                    if layer is not self._own and layer not in self._own_slides:
                        self._hidden.add(layer)

    def _fill_own(self, view: View) -> Image:
        if self._own is None:
            self._own = Image(view.pixels, rgb=True, name=view.entry.record.name)
            self._own.events.visible.connect(self._settle_soon)
        else:
            self._own.data, self._own.name = view.pixels, view.entry.record.name
        return self._own

    def _make_slide(self, entry: Entry) -> Image:
        levels, record = pyramid_of(entry.slide()).levels, entry.record
        layer = Image(levels, name=record.name, **slide_style(record.pixel_size))
        self._watch(layer)
        self._waiting.remove(layer)
        self._entries[layer] = entry
        self._own_slides.add(layer)
        return layer

    def _drop_own_in_other_units(self, layer: Image) -> None:
        """napari warns of µm beside pixels, even in hidden layers. Their images stay in the project."""
        for other in self._images():
            if other.units[-1] != layer.units[-1] and (other is self._own or other in self._own_slides):
                self._entries.pop(other, None)
                if other is self._own:
                    self._own = None
                self._layers.remove(other)

    def _watch(self, layer: Image) -> None:
        layer.events.data.connect(self._data_replaced)
        layer.events.visible.connect(self._settle_soon)
        layer.events.visible.connect(lambda event: self._hidden.discard(event.source))
        layer.events.name.connect(self._renamed)
        for name in _TRANSFORMS:
            getattr(layer.events, name).connect(self._transformed)
        self._waiting.append(layer)
        self._soon.start()

    def _inserted(self, event: Event) -> None:
        if isinstance(event.value, Image) and not is_overlay(event.value) and not self._arranging:
            if not self.is_paused:
                self._workspace.show(None)
            self._watch(event.value)

    def _data_replaced(self, event: Event) -> None:
        layer, entry = event.source, self._entries.get(event.source)
        if layer.multiscale and entry and entry.source and entry.source.data is layer.data[0]:
            return  # Only the smaller levels are new.
        if layer in self._layers:
            self._release(layer)
            self._waiting.append(layer)
            self._soon.start()

    def _removed(self, event: Event) -> None:
        if event.value is self._own:
            self._own = None
            if self.layer_of(self._workspace.entry) is None:
                self._workspace.show(None)
        elif isinstance(event.value, Image):
            self._release(event.value)

    def _release(self, layer: Image) -> None:
        """A closed image stops teaching, unless it belongs to a saved project. Its work is always kept."""
        workspace = self._workspace
        self._waiting = [other for other in self._waiting if other is not layer]
        self._set_outsiders([other for other in self.outsiders if other is not layer])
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
        if self._arranging or self.is_paused or self._soon.isActive():
            return
        if isinstance(layer, Image) and not is_overlay(layer) and layer is not self._own:
            self._turn_to(layer)

    def _turn_to(self, layer: Image) -> None:
        if layer not in self._entries:
            self._waiting = [*(other for other in self._waiting if other is not layer), layer]
            self._identify()
        elif self._entries[layer] is not self._workspace.entry:
            self._workspace.show(self._entries[layer])

    def _settle_soon(self, _: object) -> None:
        if not self._arranging:
            self._soon.start()

    def _settle(self) -> None:
        workspace = self._workspace
        if self.is_paused:
            return
        if self._waiting:
            self._identify()
            return
        visible = [layer for layer in self._images() if layer.visible]
        if workspace.entry is None:
            candidates = [layer for layer in visible or self._images() if layer in self._entries]
        elif (shown := self.layer_of(workspace.entry) or self._own) is None or workspace.view is None:
            return
        elif shown.visible:
            candidates = [layer for layer in visible[visible.index(shown) + 1 :] if overlap(layer, shown)]
        else:
            candidates = visible
        if candidates and candidates[-1] is self._own:
            self._hide(candidates[-1:])
        elif candidates:
            self._turn_to(candidates[-1])

    def _identify(self) -> None:
        layers = list(self._waiting)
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

        self._identifier.submit(identify, lambda found: self._adopt(layers, found))

    def _adopt(self, layers: list[Image], found: list[IdentifiedImage | CytosegError]) -> None:
        if layers != self._waiting or self._soon.isActive():
            self._soon.start()
            return
        self._waiting = []
        workspace, outsiders = self._workspace, []
        for layer, identity in zip(layers, found, strict=True):
            if isinstance(identity, CytosegError):
                continue
            if not self._may_join(layer, identity.record):
                outsiders.append(layer)
                continue
            self._admitted.discard(layer)
            (entry,) = workspace.project.add(identity.record)
            entry.source = identity.source
            entry.update(
                shape=identity.record.shape, pixel_size=pixel_size_of(layer) or entry.record.pixel_size
            )
            if identity.correction:
                self._notes[entry] = identity.correction
                layer = self._replace(layer, identity.source.data)
            self._entries[layer] = entry
            if entry.record.state == "new":
                entry.update(plane=plane_in_view(self._overlays.viewer.dims, layer, entry))
                if (strokes := layer.metadata.get(SAMPLE_MARK)) is not None:
                    work = Work(Strokes(entry.shape).written(strokes))
                    entry.change(
                        with_clicks(entry, work, layer.metadata.get(SAMPLE_CLICKS, ())), undoable=False
                    )
            else:
                go_to_plane(self._overlays.viewer.dims, layer, entry)
        if isinstance(found[-1], CytosegError):
            workspace.show(None)
            workspace.status.fail(str(found[-1]))
        elif layers[-1] in outsiders:
            workspace.show(None)
            with self._arrange():
                reveal(layers[-1])
            self._hide(self._covered_by(layers[-1]))
            self._set_outsiders(outsiders)
            workspace.status.say("Add this image to the project to work on it, or close the project first.")
        else:
            workspace.show(entry)

    def _replace(self, old: Image, pixels: Any) -> Image:
        affine = plane_affine(old) if old.rgb or old.ndim == 2 else None
        new = Image(pixels, rgb=True, affine=affine, units=old.units[-2:], metadata=old.metadata)
        with self._arrange():
            internals.insert_unselected(self._layers, self._layers.index(old), new)
            self._layers.remove(old)
            new.name = old.name
        self._watch(new)
        self._waiting.remove(new)
        if len(self._images()) == 1:
            self._overlays.viewer.reset_view()
        return new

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
            self._place(event.source, view.window)
