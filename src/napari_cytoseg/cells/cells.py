"""The one type for a set of cells, whether a model found them, a person drew them or a file holds them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.measuring import measure_cells, placed
from napari_cytoseg.cells.outlines import CellOutline, Outlines, outlines_of_result, paint_cells
from napari_cytoseg.cells.overlaps import (
    Patch,
    measure_patches,
    overlapping_outlines,
    patches_of,
    shared_pixels,
    trace_patches,
)
from napari_cytoseg.cells.polygons import Area, area_mask, covered
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Box, Window
from napari_cytoseg.imaging.backdrop import Backdrop, Overview
from napari_cytoseg.imaging.glass import glass_color
from napari_cytoseg.imaging.labels import boxes_of, connected, renumbered
from napari_cytoseg.imaging.shading import Shading

WholeMasks = Mapping[int, tuple[Window, np.ndarray]]
"""By cell id: a window of the label images, and the boolean mask of the whole cell in that window."""


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """The cells in a window of an image. They may overlap.

    Make one with `from_labels`, `from_outlines` or `from_classes`. Whichever of outlines, flat labels and
    class values it was not given, it derives when they are first asked for. Treat its arrays as read-only.
    """

    window: Window
    """Where the arrays lie in the whole image, whose coordinates the outlines and the table have."""
    annotation: Annotation = field(default_factory=Annotation)
    """The cells that were given as polygons, and the areas to ignore."""
    attributes: Mapping[str, Mapping[int, Any]] = field(default_factory=dict)
    """By name and cell id, such as "type", "verdict" or "confidence". Each is a column of the table."""
    glass: Sequence[float] | None = None
    """What optical density is measured against. By default it is the brightest pixels."""
    taught: Collection[int] = tuple(CLASS_NAMES)
    """The classes that the model knows, if there is one."""
    beside_others: np.ndarray | None = None
    """If these are only some of the window's cells: the pixels that lie in two or more of them all."""
    type_colors: Mapping[str, tuple[int, int, int]] = field(default_factory=dict)
    """By the name of a type, for the exports."""
    shading: Shading | None = None
    """With `glass`: how the light falls off across the arrays."""
    flags: Sequence[str] = ()
    """What the model had to say of the whole image. If there are any, they are a column of the table."""
    excluded: np.ndarray | None = None
    """True where no cell was looked for, since that is not specimen."""
    _classes: np.ndarray | None = None
    _cells: np.ndarray | None = None
    _nuclei: np.ndarray | None = None
    _masks: Callable[[], WholeMasks] = dict
    _boxes: Mapping[int, Box] | None = None

    @classmethod
    def from_labels(
        cls,
        cells: np.ndarray,
        nuclei: np.ndarray,
        masks: Callable[[], WholeMasks] = dict,
        *,
        corner: tuple[int, int] = (0, 0),
        classes: np.ndarray | None = None,
        boxes: Mapping[int, Box] | None = None,
        **fields: Any,
    ) -> Self:
        """From flat label images, in which every cell shows its nuclei or, with none, some other pixel.

        Parameters
        ----------
        cells, nuclei : (H, W) int arrays
            The id of the cell that is on top, nuclei included, and a number for each nucleus or lobe.
        masks : callable
            Gives the `WholeMasks` of the cells that `cells` does not show whole. It is not called until
            they are measured, traced or drawn.
        corner : (row, column)
            Of the arrays, in the whole image.
        classes : (H, W) uint8 array, optional
            For where specks that are in no cell should keep their class.
        boxes : mapping, optional
            `proposed`, if that is known already.
        **fields
            Any of `annotation`, `attributes`, `glass`, `shading`, `taught` and `beside_others`.
        """
        window = Window(*corner, *cells.shape)
        return cls(
            window, _classes=classes, _cells=cells, _nuclei=nuclei, _masks=masks, _boxes=boxes, **fields
        )

    @classmethod
    def from_outlines(cls, outlines: Outlines, shape: Sequence[int]) -> Self:
        """What a file outlines on an image of this shape."""
        annotation = Annotation.standalone("", "", outlines)
        return cls(Window.of(shape), annotation, {"type": annotation.types})

    @classmethod
    def from_classes(
        cls, classes: np.ndarray, nuclei: np.ndarray | None = None, cells: np.ndarray | None = None
    ) -> Self:
        """From class values. Of nuclei or cells that are not numbered, each connected part is one."""
        return cls(Window.of(classes.shape), _classes=classes, _cells=cells, _nuclei=nuclei)

    @once
    def _flat(self) -> tuple[np.ndarray, np.ndarray]:
        cells, nuclei = np.zeros(self.window.shape, np.int32), np.zeros(self.window.shape, np.int32)
        paint_cells(list(self.annotation.cells.values()), cells, nuclei, self.window[:2])
        return cells, nuclei

    def _labels(self, given: np.ndarray | None, value: int) -> np.ndarray:
        if given is not None:
            return given
        return self._flat[value == NUCLEUS] if self._classes is None else connected(self._classes >= value)

    @once
    def cells(self) -> np.ndarray:
        """The id of the cell on top of each pixel, nuclei included."""
        return self._labels(self._cells, CYTOPLASM)

    @once
    def nuclei(self) -> np.ndarray:
        """A number for each nucleus or lobe."""
        return self._labels(self._nuclei, NUCLEUS)

    @once
    def classes(self) -> np.ndarray:
        """Class values, with ignored areas unknown."""
        if self._classes is not None:
            return self._classes
        classes = np.full(self.window.shape, BACKGROUND, np.uint8) + (self.cells > 0) + (self.nuclei > 0)
        if self.annotation.ignored:
            classes[covered(self.annotation.ignored, self.window)] = UNPAINTED
        return classes

    def has(self, value: int) -> bool:
        return bool((self.classes == value).any())

    def is_numbered(self, value: int) -> bool:
        """Whether touching nuclei or, for `CYTOPLASM`, touching cells can be told apart."""
        if self.annotation.are_patches:
            return False
        return self._classes is None or (self._nuclei if value == NUCLEUS else self._cells) is not None

    @once
    def proposed(self) -> Mapping[int, Box]:
        """The cells that were given as pixels, each with the part of the arrays that shows it."""
        if self._boxes is not None:
            return self._boxes
        is_painted = self._cells is None and self._classes is None
        boxes = {} if is_painted else boxes_of(self.cells)
        return {cell: box for cell, box in boxes.items() if cell not in self.annotation.cells}

    def __len__(self) -> int:
        return len(self.proposed) + len(self.annotation.cells)

    def __bool__(self) -> bool:
        """Finding no cell is a result too."""
        return True

    @once
    def masks(self) -> WholeMasks:
        """Of the `proposed` cells that the flat labels do not show whole."""
        return {cell: mask for cell, mask in self._masks().items() if cell in self.proposed}

    @once
    def drawn_overlapping(self) -> list[CellOutline]:
        """The polygons that overlap another."""
        return overlapping_outlines(list(self.annotation.cells.values()))

    @once
    def overlapping(self) -> Mapping[int, Patch]:
        """Every cell that the flat labels may not show whole, by itself."""
        return {cell: self._patch(cell) for cell in self.masks} | patches_of(
            self.drawn_overlapping, self.window
        )

    @once
    def shared(self) -> np.ndarray:
        """The pixels that lie in two or more cells."""
        return (
            shared_pixels(self.cells, self.overlapping) if self.beside_others is None else self.beside_others
        )

    def _patch(self, cell: int) -> Patch:
        window, mask = self.masks.get(cell) or (Window.around(self.proposed[cell]), None)
        on_top = self.cells[window.slices] == cell
        return Patch(window, on_top if mask is None else mask, self.nuclei[window.slices] * on_top)

    def mask(self, cell: int, part: Window) -> np.ndarray:
        """The pixels of one whole cell, in a part of the arrays."""
        mask = self.cells[part.slices] == cell
        if (patch := self.overlapping.get(cell)) and 0 not in (both := patch.window.overlap(part)).shape:
            mask[both.within(part)] = patch.cell[both.within(patch.window)]
        return mask

    def proposed_under(self, area: Area) -> list[int]:
        """The `proposed` cells that have a pixel in `area`, on top or not."""
        window, inside = area_mask(area, self.window)
        found = set(np.unique(self.cells[window.slices][inside]).tolist())
        for cell, (own, mask) in self.masks.items():
            shared = own.overlap(window)
            if 0 not in shared.shape and (mask[shared.within(own)] & inside[shared.within(window)]).any():
                found.add(cell)
        return sorted(found & self.proposed.keys())

    def outline(self, cell: int) -> CellOutline:
        """One cell's, with no other traced."""
        if cell in self.annotation.cells:
            return self.annotation.cells[cell]
        return trace_patches({cell: self._patch(cell)}, self.window[:2])[0]

    @once
    def outlines(self) -> Outlines:
        """Every cell whole, in the order of their ids."""
        cells, corner = dict(self.annotation.cells), self.window[:2]
        if self.proposed:
            flat = outlines_of_result(self.cells, self.nuclei, corner)
            whole = trace_patches({cell: self.overlapping[cell] for cell in self.masks}, corner)
            cells |= {cell.id: cell for cell in (*flat, *whole) if cell.id in self.proposed}
        in_order = tuple(cells[cell] for cell in sorted(cells))
        types = self.attributes.get("type", {})
        return Outlines(in_order, self.annotation.ignored, types=types, colors=self.type_colors)

    def renumbered(self, ids: np.ndarray) -> Self:
        """Cells that were given as pixels, each under the id that `ids` has at its present one.

        Specks that are in no cell become background.
        """

        def rekeyed(values: Mapping[int, Any]) -> dict[int, Any]:
            return {int(ids[cell]): value for cell, value in values.items() if cell in self.proposed}

        return replace(
            self,
            attributes={name: rekeyed(values) for name, values in self.attributes.items()},
            _classes=None,
            _cells=renumbered(self.cells, ids),
            _nuclei=self.nuclei,
            _masks=lambda: rekeyed(self.masks),
            _boxes=rekeyed(self.proposed),
        )

    def with_attributes(self, attributes: Mapping[str, Mapping[int, Any]], **fields: Any) -> Self:
        """With these added or replaced. Labels and masks that were derived already are shared."""
        cells = replace(self, attributes={**self.attributes, **attributes}, **fields)
        derived = {name: value for name, value in vars(self).items() if name != "outlines"}
        vars(cells).update(derived | vars(cells))
        return cells

    def with_lobes_joined(self) -> Self:
        """With each nucleus under its cell's id, as label images that are made from outlines have them."""
        return replace(self, _cells=self.cells, _nuclei=self.cells * (self.nuclei > 0), _boxes=self.proposed)

    @once
    def _looked_for(self) -> set[int]:
        """Outlines of nuclei alone would otherwise give an N:C ratio of 1, and of cells alone one of 0."""
        drawn = self.annotation.cells.values()
        classes = set(self.taught if self.annotation.origin == "corrected" else CLASS_NAMES)
        if drawn and not self.proposed:
            if all(cell.cell is None for cell in drawn):
                classes.discard(CYTOPLASM)
            elif all(cell.nucleus is None for cell in drawn):
                classes.discard(NUCLEUS)
        return classes

    def evenly_lit(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The window's uint8 RGB pixels under even light, and the colour of their glass."""
        if self.glass is not None:
            return image if self.shading is None else self.shading.evened(image), np.array(self.glass)
        backdrop = Backdrop.of(overview := Overview.of(image))
        return backdrop.evened(image), glass_color(backdrop.sample(overview))

    def measure(self, image: np.ndarray, pixel_size: float | None = None) -> "pd.DataFrame":
        """A row for each cell, in the order of their ids. Overlapping cells are each measured whole.

        `image` is the window's uint8 RGB pixels, and `pixel_size` is in µm.
        """
        image, glass = self.evenly_lit(image)
        table = measure_cells(
            image, self.cells, self.nuclei, self.shared, pixel_size, glass, self._looked_for
        )
        if self.overlapping:
            whole = measure_patches(self.overlapping, image, self.shared, pixel_size, glass, self._looked_for)
            table = pd.concat([*whole, table]).drop_duplicates("cell").sort_values("cell", ignore_index=True)
        if any(self.window[:2]):
            table = placed(table, *self.window[:2], pixel_size)
        return self.described(table)

    def described(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """A table of these cells, with a column for each attribute."""
        table = table.copy(deep=False)
        for name, values in self.attributes.items():
            missing = np.nan if name == "confidence" else ""
            table[name] = [values.get(cell, missing) for cell in table["cell"].tolist()]
        return table.assign(flags=", ".join(self.flags)) if self.flags else table
