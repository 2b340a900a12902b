"""`cytoseg segment`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.counting import CountOptions
from napari_cytoseg.cli.folders import run_on_images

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


def segment(
    images: options.Images,
    model: options.ModelFile,
    output: options.OutputFolder,
    settings: options.SegmentSettings,
    counts: CountOptions,
    also: Also = None,
    pixel_size: options.PixelSize = None,
    plane: options.Planes = None,
    model_pixel_size: options.ModelPixelSize = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Outline and measure every cell with a trained model.

    Writes NAME_classes.png, NAME_nuclei.tif and NAME_cells.tif for each image, cells.csv and summary.csv.

    Settings are the model's own. Those of the stages after classifying can be changed here.

    Example: cytoseg segment images --model smear.cytoseg -o results
    """
    from napari_cytoseg.batch.cell_jobs import SegmentJob
    from napari_cytoseg.cli.trained import load_model

    tuned = load_model(model, settings, model_pixel_size)
    counting = counts.resolve()
    counting.check(tuned)
    job = SegmentJob(
        model=tuned,
        counting=counting,
        regions=counts.regions_of(images),
        output=output,
        also=also or (),
        pixel_size=pixel_size,
        overwrite=overwrite,
    )
    run_on_images(job, images, plane, cell_tables(output, also), "cell", scheduler)
