"""Keys that change whenever a run's output could, so that resuming never mixes two runs."""

import json
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import xxhash

from napari_cytoseg.formats.checksums import checksum

if TYPE_CHECKING:
    from napari_cytoseg.segmentation.model import Model

SLIDE_SUMMARY = "slide.json"


def key_of(*ingredients: object) -> str:
    """Ingredients are anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(
        json.dumps([version("napari-cytoseg"), ingredients], sort_keys=True).encode()
    )


def model_checksum(model: "Model") -> str:
    """Of the file that the model would be saved as, which holds its settings too."""
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return checksum([path])
