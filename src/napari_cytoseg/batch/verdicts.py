"""The verdicts on a slide's cells: a table that is only added to, and that people open in spreadsheets."""

import csv
import io
from pathlib import Path
from typing import cast, get_args

from napari_cytoseg.cells.annotation import Verdict, now
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.resaved_tables import cell_number, rows_under
from napari_cytoseg.formats.tables import not_a_formula

_COLUMNS = ["cell", "verdict", "author", "date", "run"]
_NEEDED = {"cell", "verdict", "run"}


class Verdicts:
    """Each row names its `run`, whose cell numbers it uses. A cell's last row counts."""

    def __init__(self, path: Path, run: str) -> None:
        self._path, self._run = path, run
        self._latest: dict[int, str] = {}
        with reading(path, "a table in UTF-8"):
            rows = self._rows(path.read_text("utf-8-sig") if path.exists() else "")
            for row in rows:
                if row["run"].strip() == run:
                    cell = cell_number(row["cell"], path, rows.line_num)
                    self._latest[cell] = row["verdict"].strip().lower()

    def get(self, cell: int) -> Verdict | None:
        verdict = self._latest.get(cell)
        return cast(Verdict, verdict) if verdict in get_args(Verdict) else None

    def add(self, cell: int, verdict: Verdict | None, author: str) -> None:
        """In the file's present columns and separator, whoever saved it last."""
        row = dict(zip(_COLUMNS, (cell, verdict, not_a_formula(author), now(), self._run), strict=True))
        try:
            with self._path.open("a+", encoding="utf-8", errors="replace", newline="") as file:
                file.seek(0)
                text = file.read().removeprefix("\ufeff")
                rows = self._rows(text)
                table = csv.DictWriter(
                    file, rows.fieldnames or _COLUMNS, extrasaction="ignore", dialect=rows.reader.dialect
                )
                if not text:
                    table.writeheader()
                elif not text.endswith(("\n", "\r")):
                    file.write("\r\n")
                table.writerow(row)
        except OSError as error:
            raise CytosegError(f"Cannot write {self._path}: {error.strerror}.") from error
        self._latest[cell] = verdict or ""

    def _rows(self, text: str) -> "csv.DictReader[str]":
        file = io.StringIO(text, newline="")
        rows = rows_under(file, _NEEDED) if text else csv.DictReader(file)
        if rows is None:
            raise CytosegError(f"The first line of {self._path} must name the columns cell, verdict and run.")
        return rows
