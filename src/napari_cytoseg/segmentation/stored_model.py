"""All that a model has learned, and how that is saved."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import xxhash

from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.inputs import checked_pixel_size
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.threads import once
from napari_cytoseg.formats.model_file import DAMAGE, damaged, read_model, write_model
from napari_cytoseg.segmentation.likeness import PaintedLooks
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.prior import LONGEST_REACH, ShapePrior
from napari_cytoseg.segmentation.stain import StainStatistics
from napari_cytoseg.segmentation.working_image import (
    LARGEST_RADIUS,
    SMALLEST_RADIUS,
)

# In squared radii, far beyond what training gives. More would take all memory to segment with.
_NUCLEUS_AREAS = 1e-3, 1e4


@dataclass(frozen=True, eq=False)
class StoredModel:
    """The part of a `Model` that its file holds."""

    settings: Settings
    classifier: PixelClassifier
    stain: StainStatistics
    """The painted slides' usual light and stain."""
    nucleus_radius: float
    """In pixels of `pixel_size`."""
    pixel_size: float | None
    trained_on: frozenset[str]
    """The digests of the painted images."""
    prior: ShapePrior
    tuned_on: frozenset[str] = frozenset()
    """The digests of the images by whose scores its settings were chosen."""
    types: TypeClassifier | None = None
    """Gives each cell a type, if any were taught."""
    looks: PaintedLooks | None = None
    """Of the painted images. Version 1 kept none."""

    def save(self, path: str | Path) -> None:
        """Write a `.cytoseg` file, which holds data and no code."""
        write_model(path, *self._contents())

    @once
    def checksum(self) -> str:
        """Names all that the model's file holds."""
        description, arrays = self._contents()
        named = json.dumps(description), [(name, fingerprint(arrays[name])) for name in sorted(arrays)]
        return xxhash.xxh3_128_hexdigest(repr(named).encode())

    def _contents(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        description: dict[str, object] = {
            "settings": self.settings.model_dump(),
            "classes": self.classifier.classes,
            "nucleus_radius": self.nucleus_radius,
            "pixel_size": self.pixel_size,
            "typical_nucleus": {"area": self.prior.nucleus_area, "score": self.prior.nucleus_score},
            "reach": self.prior.reach,
            "trained_on": sorted(self.trained_on),
            "tuned_on": sorted(self.tuned_on),
        }
        arrays = self.classifier.arrays() | self.stain.arrays()
        if self.looks is not None:
            arrays["looks"] = self.looks.rows
        if self.types is not None:
            description["types"], examples = self.types.contents()
            arrays |= examples
        return description, arrays

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a saved model. That runs no code from the file."""
        saved, arrays = read_model(path)
        try:
            settings = Settings(**saved["settings"])
            # Version 1 has no score.
            typical = {"score": ShapePrior().nucleus_score} | saved["typical_nucleus"]
            model = cls(
                settings,
                PixelClassifier.from_arrays(arrays, saved["classes"], settings),
                StainStatistics.checked(arrays),
                float(saved["nucleus_radius"]),
                None if saved["pixel_size"] is None else checked_pixel_size(saved["pixel_size"]),
                frozenset(map(str, saved["trained_on"])),
                ShapePrior(float(typical["area"]), float(typical["score"]), float(saved["reach"])),
                frozenset(map(str, saved.get("tuned_on", ()))),
                TypeClassifier.from_contents(saved["types"], arrays) if "types" in saved else None,
                PaintedLooks.checked(arrays["looks"]) if "looks" in arrays else None,
            )
        except DAMAGE as error:
            raise damaged(path) from error
        in_range = (
            SMALLEST_RADIUS <= model.nucleus_radius <= LARGEST_RADIUS
            and 1 <= model.prior.reach <= LONGEST_REACH
            and _NUCLEUS_AREAS[0] <= model.prior.nucleus_area <= _NUCLEUS_AREAS[1]
        )
        if not (in_range and np.isfinite(model.prior).all()):
            raise damaged(path)
        return model
