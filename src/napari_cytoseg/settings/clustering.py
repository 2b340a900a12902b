"""The parameters of colour clustering, stage by stage."""

from typing import Any

from napari_cytoseg.settings.fields import Stage

CLUSTERING_STAGES: tuple[type[Stage], ...] = ()

PAPER_CLUSTERING: dict[str, Any] = {}


class ClusteringSettings(Stage):
    """Every stage's settings."""
