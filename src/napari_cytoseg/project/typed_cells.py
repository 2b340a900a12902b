"""A project's cells, each with its type, as one set to look through and count."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import cv2
import numpy as np

from napari_cytoseg.cell_types.counts import PROBABILITY_OF, ExaminedImage, summarize
from napari_cytoseg.cell_types.filters import reasons_left_out
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cell_types.regions import Regions, examined_areas, named_regions, region_of_boxes
from napari_cytoseg.cells.annotation import Verdict
from napari_cytoseg.cells.relative_area import relative_nucleus_area
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import as_step
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.measured_cells import MeasuredCells, counted_annotation
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.type_learning import TypeLearner
from napari_cytoseg.review.scoring.cells import BOX

OUTSIDE = "region"
"""Why a cell is left out that lies in none of its image's regions."""

_BLANK = 128
_SUBPIXEL_BITS = 4


def regions_of(entry: Entry) -> Regions:
    shapes = entry.record.regions
    return named_regions((shape.name, shape.area) for shape in shapes) if shapes else {}


def measure_images(learner: TypeLearner, entries: Sequence[Entry]) -> list[MeasuredCells]:
    """An image that cannot be measured is named among the learner's problems."""
    parts = []
    for index, entry in enumerate(entries):
        with as_step(f"Image {index + 1} of {len(entries)}", index / len(entries)):
            try:
                if entry.is_windowed:
                    raise CytosegError(f"{entry.record.name} is a slide: press “Segment slide” to count it.")
                parts.append(learner.measured(entry))
            except CytosegError as error:
                learner.problems[entry] = str(error)
    return parts


class TypedCells(CellSet):
    """The table also has `image`, `type`, `type_probability` and `given`, which says that a person did."""

    def __init__(self, learner: TypeLearner, parts: Sequence[MeasuredCells]) -> None:
        """There must be at least one part."""
        self.learner, self.parts = learner, parts
        self.counting = learner.project.counting
        self.is_part = any(part.entry.is_windowed for part in parts)
        self.regions = [regions_of(part.entry) for part in parts]
        lengths = [len(part.table) for part in parts]
        self._owners, self._starts = np.repeat(np.arange(len(parts)), lengths), np.cumsum([0, *lengths])
        self._image_names = distinct_names([*dict.fromkeys([*learner.entries, *(p.entry for p in parts)])])
        self.features = np.concatenate([part.features.values for part in parts])
        annotations = [counted_annotation(part.entry) for part in parts]
        given = [
            annotation.types.get(cell, "")
            for annotation, part in zip(annotations, parts, strict=True)
            for cell in part.features.ids.tolist()
        ]
        self.names = type_list([*learner.names, *given])
        self.colors = type_colors(self.names)
        self.types, self.given = np.array(given, object), np.array(list(map(bool, given)), bool)
        self.probabilities: dict[str, np.ndarray] = {}
        """For each type that has examples, what the classifier says of each cell."""
        probability = np.where(self.given, 1.0, np.nan)
        if (classifier := learner.classifier) is not None and len(given):
            predicted = classifier.predict(self.features)
            self.types = np.where(self.given, self.types, np.array(predicted.types, object))
            probability = np.where(self.given, 1.0, predicted.probability)
            columns = zip(classifier.example_counts.items(), predicted.probabilities.T, strict=True)
            self.probabilities = {name: column for (name, count), column in columns if count}
        tables = [part.table for part in parts if len(part.table)] or [parts[0].table]
        self.table = pd.concat(tables, ignore_index=True).assign(
            image=np.array([self._image_names[part.entry] for part in parts], object)[self._owners],
            type=self.types,
            type_probability=probability,
            given=self.given,
        )
        if reference := self.counting.reference:
            groups = np.array([p.entry.record.case or i for i, p in enumerate(parts)], object)[self._owners]
            ratios = relative_nucleus_area(self.table.assign(group=groups), reference, ["group"])
            self.table["relative_nucleus_area"] = ratios
        self.left_out = reasons_left_out(self.table, self.counting.cell_filter).astype(object)
        """For each row, why it does not count, or nothing."""
        if any(self.regions):
            self._place_in_regions()

    def _place_in_regions(self) -> None:
        boxes = self.table[["top", "left", "bottom", "right"]].to_numpy()
        names = np.full(len(boxes), "", object)
        for index, regions in enumerate(self.regions):
            if regions:
                own = self._rows(index)
                names[own] = region_of_boxes(boxes[own], regions)
                self.left_out[own][names[own] == ""] = OUTSIDE
        self.table["region"] = names

    def _rows(self, index: int) -> slice:
        return slice(self._starts[index], self._starts[index + 1])

    def entry_of(self, row: int) -> Entry:
        return self.parts[self._owners[row]].entry

    def rows_in(self, entry: Entry) -> np.ndarray:
        return np.flatnonzero(np.array([part.entry is entry for part in self.parts])[self._owners])

    def id_of(self, row: int) -> int:
        return int(self.parts[self._owners[row]].features.ids[row - self._starts[self._owners[row]]])

    def border_of(self, row: int) -> list[np.ndarray]:
        return self.parts[self._owners[row]].borders[row - self._starts[self._owners[row]]]

    def verdict_of(self, row: int) -> Verdict | None:
        return counted_annotation(self.entry_of(row)).verdicts.get(self.id_of(row))

    def judge(self, row: int, verdict: Verdict | None, author: str) -> None:
        raise CytosegError("Outlines are judged in the Review dock.")

    def by_image(self, types: Mapping[int, str]) -> dict[Entry, dict[int, str]]:
        """Types by row, as those of each image's cells."""
        grouped: dict[Entry, dict[int, str]] = {}
        for row, name in types.items():
            grouped.setdefault(self.entry_of(row), {})[self.id_of(row)] = name
        return grouped

    @cached_property
    def unit(self) -> str:
        """Of `span`. Images can be brought to one scale only if each knows its own."""
        return "µm" if all(part.entry.record.pixel_size for part in self.parts) else "px"

    @cached_property
    def _boxes(self) -> np.ndarray:
        return self.table[BOX].to_numpy(float)

    @cached_property
    def _pixel_sizes(self) -> np.ndarray:
        sizes = [part.entry.record.pixel_size if self.unit == "µm" else 1.0 for part in self.parts]
        return np.array(sizes, float)[self._owners]

    @cached_property
    def span(self) -> float:
        """The width of a picture that holds all but the very largest cells."""
        sides = (self._boxes[:, 1::2] - self._boxes[:, ::2]).max(axis=1) * self._pixel_sizes
        return 1.15 * float(np.percentile(sides, 97)) if len(sides) else 1.0

    def thumbnail(self, row: int, side: int, span: float | None = None) -> np.ndarray:
        """Every cell at one magnification, with a fine outline to say which is meant."""
        entry, (top, bottom, left, right) = self.entry_of(row), self._boxes[row]
        width = max(round((span or self.span) / self._pixel_sizes[row]), 4)
        square = Window(round((top + bottom - width) / 2), round((left + right - width) / 2), width, width)
        inside = square.overlap(Window.of(entry.shape))
        crop = np.full((width, width, 3), _BLANK, np.uint8)
        crop[inside.within(square)] = entry.pixels(inside, self.learner.cache)
        picture = cv2.resize(
            crop, (side, side), interpolation=cv2.INTER_AREA if width > side else cv2.INTER_CUBIC
        )
        scale, corner = side / width, np.array((square.left, square.top))
        lines = [
            ((line - corner + 0.5) * scale - 0.5) * (1 << _SUBPIXEL_BITS) for line in self.border_of(row)
        ]
        lined = cv2.polylines(
            picture.copy(),
            [line.astype(np.int32) for line in lines],
            True,
            (40, 40, 40),
            max(side // 160, 1),
            cv2.LINE_AA,
            _SUBPIXEL_BITS,
        )
        return cv2.addWeighted(picture, 0.55, lined, 0.45, 0)

    def probability_of(self, name: str) -> np.ndarray:
        """A given type is certain."""
        return np.where(self.given, self.types == name, self.probabilities[name])

    def examined(self, entries: Iterable[Entry] | None = None) -> dict[Entry, ExaminedImage]:
        """These images, or all, as counts and reports take them."""
        wanted, images = None if entries is None else set(entries), {}
        table = self.table.assign(**{PROBABILITY_OF + n: self.probability_of(n) for n in self.probabilities})
        for index, (part, regions) in enumerate(zip(self.parts, self.regions, strict=True)):
            if wanted is None or part.entry in wanted:
                rows, record = self._rows(index), part.entry.record
                images[part.entry] = ExaminedImage(
                    self._image_names[part.entry],
                    table.iloc[rows][self.left_out[rows] != OUTSIDE],
                    examined_areas(part.window, regions, ignored=part.unexamined),
                    record.pixel_size,
                    record.case,
                    part.entry.shape,
                    flags=part.flags,
                )
        return images

    def summary(self, entries: Iterable[Entry] | None = None) -> "pd.DataFrame":
        """It has rows for types once any cell has one."""
        names = self.names if self.given.any() or self.probabilities else ()
        return summarize(
            list(self.examined(entries).values()), self.counting.cell_filter, names, self.counting.stain
        )

    def exported(self) -> "pd.DataFrame":
        """The cells that count."""
        table = self.table[self.left_out == ""].drop(columns=BOX)
        return table[["image", *table.columns.drop("image")]]
