"""A line for each cluster: its colour, its size, and the class that the user names it as."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QLabel, QWidget

from napari_cytoseg.clustering.pipeline import Clustering
from napari_cytoseg.clustering.strokes import guess_classes
from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS, CLASS_NAMES, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.settings.clustering import MOST_CLUSTERS
from napari_cytoseg.ui.cluster.layers import CLUSTER_COLORS
from napari_cytoseg.ui.widgets.basics import Column, toggle, tooltip

_SHORT_NAMES = {BACKGROUND: "Backgr.", CYTOPLASM: "Cytopl.", NUCLEUS: "Nucleus"}


def in_units(value: float, pixel_size: float | None, power: int) -> str:
    """A length (`power` 1) or an area (2), as measured with this pixel size."""
    unit = "px" if pixel_size is None else "µm"
    if pixel_size is not None and value >= 1000**power:
        return f"{value / 1000**power:,.1f} mm{'²' * (power - 1)}"
    return f"{value:,.0f} {unit}{'²' * (power - 1)}"


class _Line(QWidget):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.named = UNPAINTED
        mark, self.swatch, self.share = QLabel(str(number)), QLabel(), QLabel()
        mark.setFixedSize(18, 18)
        mark.setAlignment(Qt.AlignmentFlag.AlignCenter)
        mark.setStyleSheet(f"background: rgb{CLUSTER_COLORS[number]}; color: black; border-radius: 9px;")
        self.swatch.setFixedSize(26, 18)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(mark)
        layout.addWidget(self.swatch)
        layout.addWidget(self.share, 1)
        self.buttons = {}
        for value, name in _SHORT_NAMES.items():
            tip = f"This colour is {CLASS_NAMES[value]}. Press again to leave it out of the strokes."
            self.buttons[value] = made = toggle(name, tip, partial(self._pressed, value))
            text = "white" if value == BACKGROUND else "black"
            made.setStyleSheet(
                "QPushButton { padding: 1px 5px; }"
                f"QPushButton:checked {{ background: rgb{CLASS_COLORS[value]}; color: {text}; }}"
            )
            layout.addWidget(made)

    def name_as(self, value: int) -> None:
        self.named = value
        for other, made in self.buttons.items():
            made.setChecked(other == value)

    def show_region(self, area: str, share: float, color: tuple[int, ...]) -> None:
        self.share.setText(f"{share:.1%}")
        self.swatch.setStyleSheet(f"background: rgb{color}; border: 1px solid gray;")
        for label in (self.share, self.swatch):
            label.setToolTip(tooltip(f"{area}, with a mean colour of RGB {color}."))

    def _pressed(self, value: int, down: bool) -> None:
        self.name_as(value if down else UNPAINTED)


class ClusterList(Column):
    """Names start as a guess from lightness, and last until the image or the number of clusters changes."""

    def __init__(self) -> None:
        super().__init__(spacing=2)
        self.rows = [_Line(number) for number in range(1, MOST_CLUSTERS + 1)]
        self._count = 0
        self.add(*self.rows)
        self.show_result(None)

    @property
    def classes(self) -> list[int]:
        """Each cluster's class value, or 0."""
        return [line.named for line in self.rows[: self._count]]

    def offer_names(self, wanted: bool) -> None:
        for line in self.rows:
            for made in line.buttons.values():
                made.setVisible(wanted)

    def show_result(self, found: Clustering | None) -> None:
        count = 0 if found is None else len(found.centres)
        if count != self._count:
            self._count = count
            for line, value in zip(self.rows, guess_classes(count), strict=False):
                line.name_as(value)
        for index, line in enumerate(self.rows):
            line.setVisible(index < count)
        if found is not None:
            rows = {number: rest for number, *rest in found.table.itertuples(index=False)}
            for number, line in enumerate(self.rows[:count], start=1):
                # Cleaning can leave a cluster with no pixels.
                area, share, *color = rows.get(number, (0, 0, 0, 0, 0))
                line.show_region(in_units(area, found.pixel_size, 2), share, tuple(map(round, color)))
