"""Keys that change whenever a run's output could, so that resuming never mixes two runs."""

import json
from importlib.metadata import version

import xxhash

SLIDE_SUMMARY = "slide.json"
LABELS, OUTLINES, TABLE, WORKBOOK = "labels.ome.zarr", "cells.geojson", "cells.csv", "cells.xlsx"

_RELEASE = version("napari-cytoseg")


def key_of(*ingredients: object) -> str:
    """Ingredients are anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps([_RELEASE, ingredients], sort_keys=True).encode())
