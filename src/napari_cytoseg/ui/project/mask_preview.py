"""Shows what a foreign mask would be taken to mean, for the user to confirm."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLabel, QVBoxLayout, QWidget

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.cells.outlines import Outlines
from napari_cytoseg.core.classes import CLASS_COLORS, UNPAINTED
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.layout import MaskOrientation
from napari_cytoseg.formats.mask_meaning import MEANING_NAMES, Level, MaskMeaning
from napari_cytoseg.formats.masks import check_size, read_mask
from napari_cytoseg.formats.stored_mask import Mask
from napari_cytoseg.imaging.scaling import fitted
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui.widgets.basics import as_qimage, text_label

_SIDE = 380
# A mask with more values than this gets a line for its first few, and one for all the others.
_MOST_LINES = 6


@dataclass(frozen=True)
class MaskThumbnail:
    """A mask and its image at the size of the preview. Made off the GUI thread."""

    mask: Mask
    pixels: np.ndarray

    @classmethod
    def read(cls, entry: Entry, path: Path, orientation: MaskOrientation | None = None) -> "MaskThumbnail":
        mask = read_mask(path, replace(entry.layout(), masks=orientation))
        small = fitted(check_size(path, mask.indices, entry.shape), _SIDE)
        mask.classes(mask.guess)  # What no meaning can mend is refused here, before the dialog.
        return cls(replace(mask, indices=small), fitted(entry.pixels(), _SIDE))


def outlined(entry: Entry, outlines: Outlines) -> np.ndarray:
    return draw_overlay(fitted(entry.pixels(), _SIDE), Cells.from_outlines(outlines, entry.shape))


class Preview(QDialog):
    """A picture, a sentence, and Import or Cancel."""

    def __init__(self, parent: QWidget, picture: np.ndarray, sentence: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.picture = QLabel()
        self.picture.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.sentence = text_label(sentence)
        self.form = QFormLayout()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Import", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(self.picture)
        layout.addWidget(self.sentence)
        layout.addLayout(self.form)
        layout.addWidget(buttons)
        self.setMinimumWidth(_SIDE + 24)
        self.show_picture(picture)

    def show_picture(self, pixels: np.ndarray) -> None:
        self.picture.setPixmap(QPixmap.fromImage(as_qimage(pixels)))


class MeaningPreview(Preview):
    def __init__(self, parent: QWidget, thumbnail: MaskThumbnail, files: int) -> None:
        mask, guess = thumbnail.mask, thumbnail.mask.guess
        doubt = (
            f"Check {mask.path.name} with care: {guess.doubt}."
            if guess.doubt
            else f"This is {mask.path.name}."
        )
        others = f" The same meaning is used for all {counted(files, 'mask')}." if files > 1 else ""
        super().__init__(parent, thumbnail.pixels, doubt + others)
        self._thumbnail = thumbnail
        self.boxes: dict[Level | None, QComboBox] = {}
        """The class of each value. None stands for all other values."""
        total = max(sum(mask.counts), 1)
        listed = len(mask.levels) if len(mask.levels) <= _MOST_LINES else 1
        for level, color, count in zip(mask.levels[:listed], mask.colors, mask.counts, strict=False):
            self._add_line(level, f"Value {level} ({count / total:.0%}) is", guess.class_of(level, color))
        if listed < len(mask.levels):
            self._add_line(None, "Every other value is", guess.other)
        self.use = QComboBox()
        self.use.addItems(["Strokes, for the model to learn from", "Cells, as an annotation"])
        unknown = np.count_nonzero(mask.classes(self.meaning) == UNPAINTED)
        self.use.setCurrentIndex(0 if unknown > mask.indices.size / 2 else 1)
        self.form.addRow("Import as", self.use)
        self._repaint()

    @property
    def meaning(self) -> MaskMeaning:
        guess = self._thumbnail.mask.guess
        chosen = {level: box.currentIndex() for level, box in self.boxes.items()}
        listed = {level: value for level, value in chosen.items() if level is not None}
        return MaskMeaning(guess.classes | listed, chosen.get(None))

    @property
    def as_strokes(self) -> bool:
        return self.use.currentIndex() == 0

    def _add_line(self, level: Level | None, label: str, value: int | None) -> None:
        self.boxes[level] = box = QComboBox()
        box.addItems(list(MEANING_NAMES.values()))
        box.setCurrentIndex(value or UNPAINTED)
        box.currentIndexChanged.connect(self._repaint)
        self.form.addRow(label, box)

    def _repaint(self) -> None:
        pixels, classes = self._thumbnail.pixels, self._thumbnail.mask.classes(self.meaning)
        colors = np.array([(0, 0, 0), *CLASS_COLORS.values()], np.uint8)[classes]
        tinted = cv2.addWeighted(pixels, 0.5, colors, 0.5, 0)
        self.show_picture(np.where(classes[..., None] == UNPAINTED, pixels, tinted))
