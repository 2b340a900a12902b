"""Each stage of clustering as a layer, and the colours that tell clusters apart."""

import cv2
import numpy as np

from napari_cytoseg.clustering.filters import disc
from napari_cytoseg.clustering.pipeline import Clustering
from napari_cytoseg.ui.layers.overlays import LINES
from napari_cytoseg.ui.widgets.layer_buttons import Output, picture

# Neighbouring numbers, which are often neighbouring regions, differ in lightness as well as hue.
CLUSTER_COLORS = dict(
    enumerate(
        [
            (86, 180, 233),
            (240, 228, 66),
            (0, 158, 115),
            (255, 130, 220),
            (40, 90, 255),
            (255, 140, 0),
            (150, 255, 200),
            (150, 70, 220),
            (170, 220, 0),
            (230, 40, 60),
            (225, 225, 225),
            (0, 110, 130),
        ],
        start=1,
    )
)
LESION = "Lesion"

# Lines thicken with the image, so that they still show when it is fitted to a screen.
_PIXELS_A_THICKNESS = 450


def _borders(labels: np.ndarray) -> np.ndarray:
    """Each label along the inside of its own border, and 0 elsewhere."""
    reach = disc(2 * max(round(max(labels.shape) / _PIXELS_A_THICKNESS), 1) + 1)
    return labels * (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, reach) > 0)


def _lesion_outline(found: Clustering) -> np.ndarray:
    # Padded, so that the outline runs along the frame where the lesion reaches it.
    return _borders(np.pad(found.lesion.view(np.uint8), 1))[1:-1, 1:-1]


def _mixture(found: Clustering) -> np.ndarray:
    colors = np.array(list(CLUSTER_COLORS.values()), np.float32)[: len(found.centres)]
    return np.rint(found.memberships @ colors).astype(np.uint8)


OUTPUTS = {
    "Filtered": picture("The image after filtering.", lambda found: found.filtered),
    "Component 1": picture(
        "The plane's first component: across the histogram.", lambda found: found.plane[0]
    ),
    "Component 2": picture("The plane's second component: up the histogram.", lambda found: found.plane[1]),
    "Memberships": picture("The clusters' colours, mixed by each pixel's share in them.", _mixture),
    "Raw clusters": Output(
        "Each pixel's cluster, before cleaning.", lambda f: f.clusters, CLUSTER_COLORS, 0.45
    ),
    "Regions": Output("The cleaned regions, filled.", lambda found: found.regions, CLUSTER_COLORS, 0.45),
    "Borders": Output(
        "The cleaned regions, outlined.", lambda f: _borders(f.regions), CLUSTER_COLORS, 1, LINES
    ),
    LESION: Output(
        "Find a skin lesion's border, and measure it.", _lesion_outline, {1: (0, 255, 60)}, 1, LINES
    ),
}
