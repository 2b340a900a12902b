"""A segmented slide's cells, to look through and to judge."""

import csv
from pathlib import Path
from typing import cast, get_args

import numpy as np

from napari_cytoseg.errors import CytosegError, needing_extra
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.tables import not_a_formula
from napari_cytoseg.project.annotation import Verdict, now
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.report.pictures import cell_picture, crop_around
from napari_cytoseg.scale.slides import LABELS, TABLE, SlideResult

VERDICTS = "verdicts.csv"


class SlideCells(CellSet):
    """Verdicts are added to a file beside the results. Each names its run, whose cell numbers it uses."""

    def __init__(self, entry: Entry, folder: Path) -> None:
        import pandas as pd

        with needing_extra("slide", "Opening a slide's results"):
            from napari_cytoseg.formats.slides.label_pyramid import read_label_pyramid

        if (result := SlideResult.read(folder)) is None:
            raise CytosegError(f"{folder} does not hold the finished results of a slide.")
        if (result.height, result.width) != entry.shape:
            raise CytosegError(
                f"{folder} holds the results of another slide, of {result.width}×{result.height}."
            )
        self.result, self._entry = result, entry
        self.levels = read_label_pyramid(folder / LABELS, "cells")
        self._nuclei = read_label_pyramid(folder / LABELS, "nuclei")[0]
        with reading(folder / TABLE, "a slide's table"):
            self.table = pd.read_csv(folder / TABLE)
            self._numbers = self.table["cell"].to_numpy(int)
            self._boxes = self.table[["top", "bottom", "left", "right"]].to_numpy(int)
        self._verdicts: dict[str, str] = {}
        if (path := folder / VERDICTS).exists():
            with reading(path, "a table of verdicts"), path.open(encoding="utf-8-sig", newline="") as file:
                self._verdicts = {
                    row["cell"]: row["verdict"] for row in csv.DictReader(file) if row["run"] == result.key
                }

    def entry_of(self, row: int) -> Entry:
        return self._entry

    def thumbnail(self, row: int, side: int) -> np.ndarray:
        crop = crop_around(self._boxes[row], self._entry.shape)
        step = max((crop[0].stop - crop[0].start) // (4 * side), 1)
        spaced = tuple(slice(part.start, part.stop, step) for part in crop)
        image, cells, nuclei = (
            level[spaced] for level in (self._entry.slide().levels[0], self.levels[0], self._nuclei)
        )
        return cell_picture(image, cells == self._numbers[row], nuclei > 0, None, side)

    def verdict_of(self, row: int) -> Verdict | None:
        verdict = self._verdicts.get(str(self._numbers[row]))
        return cast(Verdict, verdict) if verdict in get_args(Verdict) else None

    def judge(self, row: int, verdict: Verdict | None, author: str) -> None:
        cell, path = str(self._numbers[row]), self.result.folder / VERDICTS
        try:
            with path.open("a", encoding="utf-8", newline="") as file:
                header = [] if file.tell() else [("cell", "verdict", "author", "date", "run")]
                csv.writer(file).writerows(
                    [*header, (cell, verdict, not_a_formula(author), now(), self.result.key)]
                )
        except OSError as error:
            raise CytosegError(f"Cannot write {path}: {error.strerror}.") from error
        self._verdicts[cell] = verdict or ""
