"""A large GeoJSON file again as a zip of small ones, which QuPath reads one at a time."""

import itertools
import zipfile
from pathlib import Path

from napari_cytoseg.core.progress import report_again
from napari_cytoseg.formats.atomic import atomic_write

ZIPPED = ".zip"
"""Follows the whole name of the GeoJSON file."""

# QuPath holds a whole file as one tree, of about 30 times its size.
_PART_BYTES = 5_000_000


def zip_if_large(path: Path) -> None:
    """`path` is from `write_features`: a line that opens it, one for each feature, and one that closes it."""
    if path.stat().st_size <= _PART_BYTES:
        return
    with (
        atomic_write(f"{path}{ZIPPED}") as file,
        zipfile.ZipFile(file, "w") as archive,
        path.open("rb") as whole,
    ):
        opening = whole.readline()
        for number in itertools.count(1):
            report_again()
            lines = [line for line in whole.readlines(_PART_BYTES) if line.startswith(b"{")]
            if not lines:
                break
            text = opening + b"".join(lines).rstrip(b",\n") + b"\n]}\n"
            # An entry with no date keeps equal results equal.
            archive.writestr(zipfile.ZipInfo(f"part-{number:04}.geojson"), text, zipfile.ZIP_DEFLATED, 1)
