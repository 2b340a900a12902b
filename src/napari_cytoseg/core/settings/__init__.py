"""Every parameter, once."""

from typing import Any, Literal, Self

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.settings.clustering import CLUSTERING_STAGES, PAPER_CLUSTERING, ClusteringSettings
from napari_cytoseg.core.settings.segmentation import (
    PAPER_SEGMENTATION,
    SEGMENTATION_STAGES,
    SegmentationSettings,
)

Method = Literal["segment", "cluster"]
STAGES = {"segment": SEGMENTATION_STAGES, "cluster": CLUSTERING_STAGES}
PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper": PAPER_SEGMENTATION | PAPER_CLUSTERING}


class Settings(ClusteringSettings, SegmentationSettings):  # type: ignore[misc]  # pydantic's plugin trips here
    """All parameters by name, validated and immutable: `Settings(classifier="svm", svm_c=3)`."""

    @classmethod
    def preset(cls, name: str) -> Self:
        """`"default"`, or `"paper"` for the two papers' own configurations."""
        if name not in PRESETS:
            raise CytosegError(f"There is no preset called {name!r}: choose {' or '.join(PRESETS)}.")
        return cls(**PRESETS[name])
