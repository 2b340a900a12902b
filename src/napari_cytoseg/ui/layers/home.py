"""napari's Home, which would make room for hidden layers too."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from napari.components import ViewerModel

from napari_cytoseg.ui.layers.overlays import is_overlay


@contextmanager
def fitting_what_is_visible(viewer: ViewerModel) -> Iterator[None]:
    def refit(_: object) -> None:
        layers = viewer.layers
        shown = [layer for layer in layers if layer.visible and not is_overlay(layer)]
        if not shown or viewer.dims.ndisplay != 2:
            return
        axes = list(viewer.dims.displayed)
        everything, wanted = (layers.get_extent(some).world for some in (layers, shown))
        if everything.shape != wanted.shape or np.allclose(everything, wanted) or np.isnan(wanted).any():
            return
        # A fit to chosen layers is left alone. It has another centre than a fit to all, which
        # napari shifts a little to make room for the size of points.
        box = everything[:, axes]
        if (abs(viewer.scene.camera.center[-2:] - box.mean(axis=0)) <= 0.02 * np.ptp(box, axis=0)).all():
            with viewer.events.reset_view.blocker(refit):
                viewer.fit_to_view(layers=shown)

    viewer.events.reset_view.connect(refit)
    yield
    viewer.events.reset_view.disconnect(refit)
