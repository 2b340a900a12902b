"""A segmented slide's cells, to look through and to judge."""

import re
from pathlib import Path

import numpy as np
import orjson
import shapely

from napari_cytoseg.batch.recipes import LABELS, OUTLINES, TABLE
from napari_cytoseg.batch.slides import SlideResult
from napari_cytoseg.batch.verdicts import Verdicts
from napari_cytoseg.cells.annotation import Verdict
from napari_cytoseg.cells.polygons import covered
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError, needing_extra
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.geojson import NUMBER
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.tables import read_parts
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.review.reports.pictures import cell_picture, crop_around

VERDICTS = "verdicts.csv"

_NUMBER = re.compile(rf'"{NUMBER}":(\d+)'.encode())


class SlideCells(CellSet):
    def __init__(self, entry: Entry, folder: Path) -> None:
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
            self.table = pd.concat(read_parts(folder / TABLE))
            self._numbers = self.table["cell"].to_numpy(int)
            self._boxes = self.table[["top", "bottom", "left", "right"]].to_numpy(int)
        if len(self.table) != result.cells:
            raise CytosegError(
                f"{folder / TABLE} has {len(self.table):,} rows for {result.cells:,} cells: "
                "it was cut short or edited."
            )
        self._verdicts = Verdicts(folder / VERDICTS, result.key)

    def entry_of(self, row: int) -> Entry:
        return self._entry

    def thumbnail(self, row: int, side: int) -> np.ndarray:
        crop = crop_around(self._boxes[row], self._entry.shape)
        step = max((crop[0].stop - crop[0].start) // (4 * side), 1)
        spaced = tuple(slice(part.start, part.stop, step) for part in crop)
        image, cells, nuclei = (
            level[spaced] for level in (self._entry.slide().levels[0], self.levels[0], self._nuclei)
        )
        on_top = whole = cells == self._numbers[row]
        if "overlapped" in self.table and self.table["overlapped"].iat[row] > 0:
            corner = crop[1].start, crop[0].start
            outline = shapely.transform(self._outline(row), lambda xy: (xy - corner) / step)
            whole = covered([outline], Window.of(cells.shape))
        return cell_picture(image, whole, on_top & (nuclei > 0), (), side)

    @once
    def _line_starts(self) -> dict[int, int]:
        """The outlines have a line for each cell."""
        starts, start = {}, 0
        with (self.result.folder / OUTLINES).open("rb") as file:
            for line in file:
                if found := _NUMBER.search(line):
                    starts[int(found[1])] = start
                start += len(line)
        return starts

    def _outline(self, row: int) -> shapely.Geometry:
        """The labels lack what lies under other cells."""
        path, number = self.result.folder / OUTLINES, self._numbers[row]
        with reading(path, "a slide's outlines"), path.open("rb") as file:
            file.seek(self._line_starts.get(number, 0))
            feature = orjson.loads(file.readline().rstrip(b",\n"))
            if feature["properties"]["measurements"][NUMBER] != number:
                raise CytosegError(f"{path} has changed since it was opened.")
            return shapely.geometry.shape(feature["geometry"])

    def verdict_of(self, row: int) -> Verdict | None:
        return self._verdicts.get(int(self._numbers[row]))

    def judge(self, row: int, verdict: Verdict | None, author: str) -> None:
        self._verdicts.add(int(self._numbers[row]), verdict, author)
