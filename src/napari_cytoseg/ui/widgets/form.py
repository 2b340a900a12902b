"""Controls derived from the settings' own declarations."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_args

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QSlider,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import signals_blocked

from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.fields import Stage
from napari_cytoseg.review.studies.sweep import has_effect
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.ui.state.session import Session
from napari_cytoseg.ui.widgets.basics import Fold, button, column, combo_box, row, text_label, tooltip

LABEL_WIDTH = 112
_SLIDER_STEPS = 200
_TRAINED = {name for stage in Model.TRAINED_STAGES for name in stage.model_fields}


class Control(QWidget):
    """One setting's widget. `edited` carries only what the user changed, never what `show_value` did."""

    edited = Signal(object)

    def __init__(self, *parts: QWidget) -> None:
        super().__init__()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for part in parts:
            layout.addWidget(part)

    def show_value(self, value: Any) -> None:
        raise NotImplementedError


class _Switch(Control):
    def __init__(self) -> None:
        box = QCheckBox()
        super().__init__(box)
        self.box = box
        box.clicked.connect(lambda *_: self.edited.emit(box.isChecked()))

    def show_value(self, value: bool) -> None:
        self.box.setChecked(value)


class _Choice(Control):
    def __init__(self, values: Sequence[Any], words: Mapping[Any, str]) -> None:
        box = combo_box("")
        super().__init__(box)
        self.box, self._values = box, values
        box.addItems([words.get(value, str(value)) for value in values])
        box.currentIndexChanged.connect(lambda index: self.edited.emit(values[index]))

    def show_value(self, value: Any) -> None:
        with signals_blocked(self.box):
            self.box.setCurrentIndex(self._values.index(value))


class _Number(Control):
    """A slider beside a box to type in. superqt's labelled sliders have no logarithmic scale."""

    def __init__(self, low: float, high: float, *, whole: bool, log: bool) -> None:
        slider, box = QSlider(Qt.Orientation.Horizontal), QDoubleSpinBox()
        super().__init__(slider, box)
        self.slider, self.box = slider, box
        self._low, self._high, self._log = low, high, log
        slider.setRange(0, int(high - low) if whole and not log else _SLIDER_STEPS)
        slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        finest = low if log else (high - low) / 100
        box.setDecimals(0 if whole else max(1, math.ceil(-math.log10(finest))))
        box.setRange(low, high)
        box.setSingleStep(10.0 ** -box.decimals())
        box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        box.setKeyboardTracking(False)
        box.setAlignment(Qt.AlignmentFlag.AlignRight)
        box.setStyleSheet("min-width: 48px; max-width: 48px; padding: 1px 3px;")
        slider.valueChanged.connect(self._slid)
        box.valueChanged.connect(lambda value: self.edited.emit(round(value) if whole else value))

    def _slid(self, position: int) -> None:
        share = position / self.slider.maximum()
        low, high = self._low, self._high
        self.box.setValue(low * (high / low) ** share if self._log else low + share * (high - low))

    def show_value(self, value: float) -> None:
        low, high = self._low, self._high
        share = math.log(value / low, high / low) if self._log else (value - low) / (high - low)
        with signals_blocked(self.slider), signals_blocked(self.box):
            self.box.setValue(value)
            if not self.slider.isSliderDown():
                self.slider.setValue(round(share * self.slider.maximum()))


def _control_for(name: str) -> Control:
    field, hints = Settings.model_fields[name], Settings.hints(name)
    if field.annotation is bool:
        return _Switch()
    if values := get_args(field.annotation):
        return _Choice(values, hints["choices"])
    low = next(limit.ge for limit in field.metadata if hasattr(limit, "ge"))
    high = next(limit.le for limit in field.metadata if hasattr(limit, "le"))
    return _Number(low, high, whole=field.annotation is int, log=hints["log"])


def labelled(name: str, control: QWidget, width: int = LABEL_WIDTH) -> QWidget:
    """A line of a form. The labels of all lines are equally wide."""
    label = text_label(name)
    label.setFixedWidth(width)
    return row(label, control)


class SettingRows(QWidget):
    """A labelled control for each named setting of the session.

    Those of a method that is not chosen are hidden, and any others that can change nothing are disabled.
    """

    def __init__(self, session: Session, names: Sequence[str], label_width: int = LABEL_WIDTH) -> None:
        super().__init__()
        self._session = session
        self.controls = {name: _control_for(name) for name in names}
        self._lines: dict[str, QWidget] = {}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for name, control in self.controls.items():
            self._lines[name] = line = labelled(
                Settings.model_fields[name].title or name, control, label_width
            )
            layout.addWidget(line)
            control.edited.connect(lambda value, name=name: session.change_settings(**{name: value}))
        session.settings_changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        settings = self._session.settings
        for name, control in self.controls.items():
            control.show_value(getattr(settings, name))
            why_not = ""
            if self._session.project.model is not None and name in _TRAINED:
                why_not = "The loaded model keeps its own."
            elif not has_effect(settings, name):
                why_not = "It has no effect while there are no iterations."
            line = self._lines[name]
            line.setVisible(settings.applies(name))
            line.setEnabled(not why_not)
            line.setToolTip(tooltip(f"{Settings.model_fields[name].description} {why_not}".strip()))


class SettingsForm(QWidget):
    """A fold for each stage, in order, each with a Reset that shows once something differs.

    `without` names settings shown elsewhere. `extras` are widgets for the foot of a stage's fold.
    """

    def __init__(
        self,
        session: Session,
        stages: Sequence[type[Stage]],
        without: Collection[str] = (),
        extras: Mapping[type[Stage], QWidget] | None = None,
    ) -> None:
        super().__init__()
        self._session = session
        self.controls: dict[str, Control] = {}
        self.rows: dict[type[Stage], SettingRows] = {}
        self.folds: dict[type[Stage], Fold] = {}
        self.resets: dict[type[Stage], QWidget] = {}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for stage in stages:
            names = [name for name in stage.model_fields if name not in without]
            extra = [extras[stage]] if extras and stage in extras else []
            if not names and not extra:
                continue
            self.rows[stage] = rows = SettingRows(session, names)
            self.controls |= rows.controls
            self.resets[stage] = reset = button("Reset", "Put this stage's settings back to their defaults.")
            reset.clicked.connect(lambda *_, stage=stage: session.change_settings(**self._defaults(stage)))
            reset.setStyleSheet("padding: 1px 8px;")
            self.folds[stage] = Fold(stage.title, column(rows, *extra), reset)
            layout.addWidget(self.folds[stage])
        session.settings_changed.connect(self._show_resets)
        self._show_resets()

    def _defaults(self, stage: type[Stage]) -> dict[str, Any]:
        return {name: Settings.model_fields[name].default for name in self.rows[stage].controls}

    def _show_resets(self) -> None:
        settings = self._session.settings
        for stage, reset in self.resets.items():
            reset.setVisible(any(getattr(settings, name) != v for name, v in self._defaults(stage).items()))
