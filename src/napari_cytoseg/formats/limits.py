"""How large an input may be. Each is checked from a header or a count, before memory is taken."""

from pathlib import Path

from napari_cytoseg.core.errors import CytosegError

MAX_PIXELS = 170_000_000
MAX_ARCHIVE_BYTES = 1_000_000_000
MAX_GEOJSON_BYTES = 500_000_000
MAX_SETTINGS_BYTES = 100_000
MAX_POLYGONS = 1_000_000


def count_in_file(path: Path, marker: bytes) -> int:
    """About how often `marker` occurs, without holding the file in memory."""
    with path.open("rb") as file:
        return sum(chunk.count(marker) for chunk in iter(lambda: file.read(1 << 20), b""))


def check_limit(path: Path, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise CytosegError(f"Cannot read {path}: it has {amount:,} {unit}, and the limit is {limit:,}.")
