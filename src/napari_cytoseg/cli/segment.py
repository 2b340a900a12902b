"""`cytoseg segment`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.folders import run_folder
from napari_cytoseg.cli.terminal import warn
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.settings.segmentation import SEGMENTATION_STAGES

Extra = StrEnum("Extra", "overlay geojson rois xlsx")
Also = Annotated[
    list[Extra] | None,
    typer.Option(
        metavar="KIND",
        case_sensitive=False,
        help="More outputs: overlay (a picture), geojson (for QuPath), rois (for ImageJ) or xlsx. "
        "Repeat it for several.",
    ),
]


def cell_tables(output: Path, also: list[Extra] | None) -> list[Path]:
    return [output / "cells.csv", *([output / "cells.xlsx"] if Extra.xlsx in (also or ()) else [])]


@options.with_settings(SEGMENTATION_STAGES)
def segment(
    images: options.Images,
    model: Annotated[Path, typer.Option(metavar="FILE", help="A model from `cytoseg train` or from napari.")],
    output: options.OutputFolder,
    settings: options.SettingsOptions,
    also: Also = None,
    pixel_size: options.PixelSize = None,
    plane: options.Plane = None,
) -> None:
    """Outline and measure every cell with a trained model.

    Writes NAME_classes.png, NAME_nuclei.tif and NAME_cells.tif for each image, and cells.csv.

    Settings are the model's own. Those of the stages after classifying can be changed here.

    Example: cytoseg segment images --model smear.cytoseg -o results
    """
    from napari_cytoseg.pipeline.model import Model
    from napari_cytoseg.scale.cell_jobs import ENDINGS, SegmentJob
    from napari_cytoseg.scale.folders import find_inputs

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
    job = SegmentJob(model=tuned, output=output, also=also or (), pixel_size=pixel_size, plane=plane)
    run_folder(job, find_inputs(images, output, list(ENDINGS.values())), cell_tables(output, also), "cell")
