"""The model that a command segments with."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_cytoseg.cli.options import SettingsOptions
from napari_cytoseg.cli.terminal import warn
from napari_cytoseg.errors import CytosegError

if TYPE_CHECKING:
    from napari_cytoseg.pipeline.model import Model

ModelFile = Annotated[Path, typer.Option(metavar="FILE", help="A model from `cytoseg train` or from napari.")]
ModelPixelSize = Annotated[
    float | None,
    typer.Option(metavar="µm", help="The side of a pixel of the images that the model was painted on."),
]


def load_model(model: Path, settings: SettingsOptions, pixel_size: float | None) -> "Model":
    """The model, with those of the user's settings that need no training."""
    from napari_cytoseg.pipeline.model import Model

    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise CytosegError(f"--model-pixel-size must be a positive number of µm, not {pixel_size:g}.")
    trained = Model.load(model)
    asked = settings.resolve(trained.settings)
    tuned = trained.with_settings(asked)
    fixed = [name for name, value in asked if value != getattr(tuned.settings, name)]
    for name in set(fixed) & set(settings.values):
        raise CytosegError(
            f"The setting {name} was fixed when {model} was trained: train again to change it."
        )
    if fixed:
        warn(f"Keeping the model's own {', '.join(fixed)}, which only training can change.")
    return replace(tuned, pixel_size=pixel_size or tuned.pixel_size)
