"""The settings' forms, which magicgui builds from their fields."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, get_args

from magicgui.widgets import create_widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QDoubleSpinBox,
    QSlider,
    QWidget,
)
from superqt.utils import signals_blocked

from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.fields import Stage
from napari_cytoseg.review.studies.sweep import has_effect
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import (
    LABEL_WIDTH,
    Column,
    Fold,
    button,
    keep_narrow,
    labelled,
    row,
    tooltip,
)

_SLIDER_STEPS = 200
_TRAINED = {name for stage in Model.TRAINED_STAGES for name in stage.model_fields}


def _log_slider(box: Any) -> QSlider:
    """A slider for a spin box. magicgui's `LogSlider` rounds each value to a position, and shows that."""
    slider, ratio = QSlider(Qt.Orientation.Horizontal), box.max / box.min
    slider.setRange(0, _SLIDER_STEPS)

    def move_to(value: float) -> None:
        if not slider.isSliderDown():
            with signals_blocked(slider):
                slider.setValue(round(_SLIDER_STEPS * math.log(value / box.min, ratio)))

    slider.valueChanged.connect(lambda place: box.native.setValue(box.min * ratio ** (place / _SLIDER_STEPS)))
    box.changed.connect(move_to)
    return slider


def _control_for(name: str) -> tuple[Any, QWidget]:
    """magicgui's widget for a setting, and what goes beside its label."""
    field, hints = Settings.model_fields[name], Settings.hints(name)
    create = partial(create_widget, annotation=field.annotation)
    if field.annotation is bool:
        control = create(field.default)
        return control, control.native
    if values := get_args(field.annotation):
        control = create(
            field.default, options={"choices": [(hints["choices"].get(v, v), v) for v in values]}
        )
        keep_narrow(control.native)
        return control, control.native
    low = next(limit.ge for limit in field.metadata if hasattr(limit, "ge"))
    high = next(limit.le for limit in field.metadata if hasattr(limit, "le"))
    finest = low if hints["log"] else (high - low) / 100
    decimals = 0 if field.annotation is int else max(1, math.ceil(-math.log10(finest)))
    # Whole numbers too: the box of magicgui's `Slider` cannot show a word for its lowest value.
    kind = "FloatSpinBox" if hints["log"] else "FloatSlider"
    control = create(low, widget_type=kind, options={"min": low, "max": high, "step": 10.0**-decimals})
    field_widget: Any = row(_log_slider(control), control.native) if hints["log"] else control.native
    slider, box = field_widget.findChild(QSlider), field_widget.findChild(QDoubleSpinBox)
    slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    slider.setPageStep(max((slider.maximum() - slider.minimum()) // 20, slider.singleStep()))
    box.setDecimals(decimals)
    box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
    box.setKeyboardTracking(False)
    box.setAlignment(Qt.AlignmentFlag.AlignRight)
    box.setStyleSheet("min-width: 48px; max-width: 48px; padding: 1px 3px;")
    field_widget.layout().setContentsMargins(0, 0, 0, 0)
    return control, field_widget


class SettingRows(Column):
    """A labelled control for each named setting.

    Those of a method that is not chosen are hidden, and any others that can change nothing are disabled.
    """

    def __init__(self, workspace: Workspace, names: Sequence[str], label_width: int = LABEL_WIDTH) -> None:
        super().__init__()
        self._workspace = workspace
        self.controls: dict[str, Any] = {}
        self._lines: dict[str, Any] = {}
        for name in names:
            self.controls[name], widget = _control_for(name)
            self._lines[name] = labelled(Settings.model_fields[name].title or name, widget, label_width)
            self.controls[name].changed.connect(lambda value, name=name: self._edit(name, value))
        self.add(*self._lines.values())
        follow(self._show, workspace.settings_changed)

    def _edit(self, name: str, value: Any) -> None:
        present = getattr(self._workspace.settings, name)
        if isinstance(value, float):
            decimals = self._lines[name].findChild(QDoubleSpinBox).decimals()
            # A tuned setting has more decimals than its box, and showing it must not round it.
            is_shown = abs(value - present) <= 0.501 * 10.0**-decimals
            value = present if is_shown else round(value, decimals or None)
        if value != present:
            self._workspace.change_settings(**{name: value})

    def _show(self) -> None:
        settings = self._workspace.settings
        for name, control in self.controls.items():
            control.value = getattr(settings, name)
            why_not = ""
            if self._workspace.project.model is not None and name in _TRAINED:
                why_not = "The loaded model keeps its own."
            elif not has_effect(settings, name):
                why_not = "It has no effect while there are no iterations."
            line = self._lines[name]
            line.setVisible(settings.applies(name))
            line.setEnabled(not why_not)
            line.setToolTip(tooltip(f"{Settings.model_fields[name].description} {why_not}".strip()))


class SettingsForm(Column):
    """A fold for each stage, in order, each with a Reset that shows once something differs."""

    def __init__(
        self,
        workspace: Workspace,
        stages: Sequence[type[Stage]],
        without: Collection[str],
        unfolded: Collection[type[Stage]] = (),
    ) -> None:
        """`without` names settings shown elsewhere."""
        super().__init__(spacing=0)
        self._workspace = workspace
        self.controls: dict[str, Any] = {}
        self.rows: dict[type[Stage], SettingRows] = {}
        self.resets: dict[type[Stage], QWidget] = {}
        for stage in stages:
            if names := [name for name in stage.model_fields if name not in without]:
                self.rows[stage] = rows = SettingRows(workspace, names)
                self.controls |= rows.controls
                restore = partial(workspace.change_settings, **self._defaults(stage))
                self.resets[stage] = button(
                    "Reset", "Put this stage's settings back to their defaults.", restore
                )
                self.resets[stage].setStyleSheet("padding: 1px 8px;")
                self.add(fold := Fold(stage.title, rows, self.resets[stage]))
                if stage in unfolded:
                    fold.expand(animate=False)
        follow(self._show_resets, workspace.settings_changed)

    def _defaults(self, stage: type[Stage]) -> dict[str, Any]:
        return {name: Settings.model_fields[name].default for name in self.rows[stage].controls}

    def _show_resets(self) -> None:
        settings = self._workspace.settings
        for stage, reset in self.resets.items():
            reset.setVisible(any(getattr(settings, name) != v for name, v in self._defaults(stage).items()))
