"""The model that a command segments with."""

from dataclasses import replace
from pathlib import Path

from napari_cytoseg.cli.setting_options import SettingsOptions
from napari_cytoseg.cli.terminal import warn
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.pipeline.model import Model


def load_model(model: Path, settings: SettingsOptions, pixel_size: float | None) -> Model:
    """The model, with those of the user's settings that need no training."""
    trained = Model.load(model)
    asked = settings.resolve(trained.settings)
    tuned = trained.with_settings(asked)
    fixed = [name for name, value in asked if value != getattr(tuned.settings, name)]
    if name := next((name for name in fixed if name in settings.values), None):
        raise CytosegError(
            f"The setting {name} was fixed when {model} was trained: train again to change it."
        )
    if fixed:
        warn(f"Keeping the model's own {', '.join(fixed)}, which only training can change.")
    return replace(tuned, pixel_size=pixel_size or tuned.pixel_size)
