"""`cytoseg slide`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.counting import CountOptions, say_counts
from napari_cytoseg.cli.terminal import GO_ON, INTERRUPTED, say, showing_progress, warn
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.tables import read_parts

if TYPE_CHECKING:
    from napari_cytoseg.segmentation.model import Model


def slide(
    path: Annotated[
        Path, typer.Argument(metavar="SLIDE", help="SVS, TIFF, DICOM, OME-Zarr, or another scanner's file.")
    ],
    model: options.ModelFile,
    output: options.OutputFolder,
    settings: options.SegmentSettings,
    counts: CountOptions,
    also: Annotated[
        Literal["xlsx"] | None, typer.Option(metavar="xlsx", help="Write cells.xlsx too, with the summary.")
    ] = None,
    pixel_size: options.PixelSize = None,
    model_pixel_size: options.ModelPixelSize = None,
    plane: options.Plane = None,
    tile: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="A tile's side. By default it suits the model; smaller takes less memory."
        ),
    ] = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Outline and measure every cell of a whole slide.

    Writes cells.csv, summary.csv, cells.geojson and labels.ome.zarr. A stopped run goes on where it was.

    Example: cytoseg slide smear.svs --model smear.cytoseg -o results
    """
    from napari_cytoseg.batch.counting import SUMMARY
    from napari_cytoseg.batch.folders import refuse_overwriting
    from napari_cytoseg.batch.recipes import OUTLINES
    from napari_cytoseg.batch.slides import segment_slide
    from napari_cytoseg.cell_types.regions import named_regions
    from napari_cytoseg.cli.trained import load_model
    from napari_cytoseg.formats.regions import read_regions
    from napari_cytoseg.formats.slides.opening import open_slide

    counting, regions = counts.resolve(), counts.regions
    if regions is not None and regions.is_dir():
        raise CytosegError(f"{regions} is a folder: give the file of this slide's regions.")
    refuse_overwriting([output / OUTLINES], filter(None, [regions]))
    trained, opened = load_model(model, settings, model_pixel_size), open_slide(path, plane)
    trained, pixel_size = _both_sizes(trained, pixel_size or opened.pixel_size)
    areas = regions and named_regions(read_regions(regions, opened.layout))
    try:
        with showing_progress("Opening the slide"):
            result = segment_slide(
                opened,
                trained,
                output,
                pixel_size=pixel_size,
                regions=areas,
                counting=counting,
                workbook=also is not None,
                tile=tile,
                scheduler=scheduler,
                overwrite=overwrite,
            )
    except KeyboardInterrupt:
        warn(f"Stopped. {GO_ON}")
        raise typer.Exit(INTERRUPTED) from None
    if result.warning:
        warn(result.warning)
    say(f"{counted(result.cells, 'cell')} in {result.width:,}×{result.height:,} pixels, written to {output}.")
    say_counts(pd.concat(read_parts(output / SUMMARY)))


def _both_sizes(model: "Model", pixel_size: float | None) -> tuple["Model", float | None]:
    """Ask for the size that is missing, if only one is."""
    from napari_cytoseg.batch.slides import OneSizeUnknownError, check_sizes
    from napari_cytoseg.core.inputs import checked_pixel_size

    try:
        check_sizes(model, pixel_size)
    except OneSizeUnknownError as error:
        known, option = pixel_size or model.pixel_size, "--model-pixel-size" if pixel_size else "--pixel-size"
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            cause = str(error).removesuffix(".")
            raise CytosegError(
                f"{cause}: give it with {option}, which is {known:g} if they are alike."
            ) from None
        size = checked_pixel_size(typer.prompt(f"{error} What is it, in µm?", known, type=float))
        return replace(model, pixel_size=model.pixel_size or size), pixel_size or size
    return model, pixel_size
