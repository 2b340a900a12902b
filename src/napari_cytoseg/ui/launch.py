"""What `cytoseg gui` opens."""

import gc
from pathlib import Path
from typing import Any

import napari
from napari.layers import Layer
from napari.settings import get_settings
from npe2 import PluginManager

from napari_cytoseg.formats.images import count_planes
from napari_cytoseg.formats.slides.opening import is_slide, open_slide
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.project.folder import INDEX
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.source import MOST_PIXELS_LAZY
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.samples import open_painted_sample
from napari_cytoseg.ui.session import session_of
from napari_cytoseg.ui.slide.reader import is_labels, read_labels
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.warm_up import warm_up

_DOCKS = ("Segment cells", "Cell types", "Project")


def launch(path: str | Path | None = None) -> None:
    """Run napari on an image or a project or, with neither, on the sample, painted and segmented."""
    viewer = open_viewer(path)
    # napari's first window leaves a laptop little room for the image. Later ones are as the user left them.
    if get_settings().application.window_size is None:
        viewer.window.dock_widgets[_title(_DOCKS[0])].window().showMaximized()
    napari.run()


def open_viewer(path: str | Path | None = None) -> napari.Viewer:
    """A file that cannot be opened is refused before any window appears."""
    path = None if path is None else Path(path)
    project, labels = None, []
    if path is not None and is_labels(path):
        labels = read_labels(str(path))
    elif path is not None and is_slide(path, MOST_PIXELS_LAZY):
        open_slide(path, MIDDLE)
    elif path is not None and (path.is_dir() or path.name == INDEX):
        project = Project.open(path)
    elif path is not None:
        count_planes(path)
    internals.load_units()
    viewer = napari.Viewer(title="napari · Cytoseg")
    session = session_of(viewer)
    for name in _DOCKS:
        show_dock(viewer, name)
    show_dock(viewer, _DOCKS[0])
    # Otherwise each full collection stalls the window while it walks the objects of napari and of numba,
    # and napari asks for one whenever a layer is removed.
    gc.freeze()
    Runner(session.status, quiet=True).submit(_warm_up_and_freeze)
    if project is not None:
        show_dock(viewer, "Project")
        session.set_project(project)
    elif labels:
        for layer in labels:
            viewer.add_layer(Layer.create(*layer))
    elif path is not None:
        session.open.images([path])
    else:
        open_painted_sample(viewer, session.strokes, session.status)
    return viewer


def _warm_up_and_freeze() -> None:
    warm_up()
    gc.freeze()


def show_dock(viewer: napari.Viewer, name: str) -> Any:
    """Open one of our docks, or bring it to the front."""
    window = internals.unwrapped(viewer).window
    # `add_plugin_dock_widget` gives another title than the Plugins menu, which would then open a second dock.
    if _title(name) not in window.dock_widgets:
        widgets = PluginManager.instance().get_manifest("napari-cytoseg").contributions.widgets or ()
        (widget,) = (one for one in widgets if one.display_name == name)
        window.add_dock_widget(widget.get_callable()(viewer), name=_title(name), tabify=True)
    dock = window.dock_widgets[_title(name)]
    dock.parentWidget().show()
    dock.parentWidget().raise_()
    return dock


def _title(name: str) -> str:
    return f"{name} (Cytoseg)"
