"""Reading a CSV of our own that someone may have saved again from a spreadsheet."""

import csv
import re
from collections.abc import Set
from itertools import islice
from pathlib import Path
from typing import TextIO

from napari_cytoseg.core.errors import CytosegError

_MOST_TITLE_ROWS = 20


def rows_under(file: TextIO, columns: Set[str]) -> "csv.DictReader[str] | None":
    """The rows below the header that names these columns, by names in lower case. None if none does."""
    for separator in ",;\t":
        file.seek(0)
        rows = csv.DictReader(file, restval="", delimiter=separator, skipinitialspace=True)
        for header in islice(rows.reader, _MOST_TITLE_ROWS):
            rows.fieldnames = [name.strip().lower() for name in header]
            if columns <= set(rows.fieldnames):
                return rows
    return None


def cell_number(text: str, path: Path, line: int) -> int:
    """12.0 is a cell's number. 1.204 may be 1204 with a point for its thousands, so it is refused."""
    if found := re.fullmatch(r"([0-9]+)(?:[.,]00?)?", text.strip()):
        return int(found[1])
    raise CytosegError(f"Line {line} of {path} has {text!r} for a cell's number: write it in digits alone.")
