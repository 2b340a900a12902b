"""`cytoseg measure` and `cytoseg export`: cells that are already outlined."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_cytoseg.cli import options
from napari_cytoseg.cli.counting import CountOptions
from napari_cytoseg.cli.folders import pair_files, run_folder
from napari_cytoseg.cli.segment import Also, cell_tables
from napari_cytoseg.cli.terminal import progress_bar, say, warn
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.pairing import NamedFile

if TYPE_CHECKING:
    from napari_cytoseg.formats.annotations import CellFiles


@dataclass(frozen=True)
class CellSources:
    cells: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Label images that number whole cells.")
    ] = None
    nuclei: Annotated[Path | None, typer.Option(metavar="PATH", help="Label images that number nuclei.")] = (
        None
    )
    outlines: Annotated[
        Path | None, typer.Option(metavar="PATH", help="QuPath GeoJSON files or ImageJ ROI sets.")
    ] = None
    outlines_are: options.OutlinesAre = None
    mask_orientation: options.MaskOrientation = None

    def paired_with(self, images: Path) -> dict[NamedFile, "CellFiles"]:
        from napari_cytoseg.formats.annotations import CellFiles

        if (self.outlines is None) == (self.cells is None and self.nuclei is None):
            raise CytosegError(
                "Say where the cells are: give either --outlines, or one or both of --cells and --nuclei."
            )
        found: dict[NamedFile, dict[str, Path]] = {}
        for kind, source in {"cells": self.cells, "nuclei": self.nuclei, "outlines": self.outlines}.items():
            for file, path in pair_files(images, source, kind) if source else ():
                found.setdefault(file, {})[kind] = path
        return {
            file: CellFiles(
                **paths, outlines_are=self.outlines_are, tell=warn, orientation=self.mask_orientation
            )
            for file, paths in found.items()
        }


def measure(
    images: options.Images,
    output: options.OutputFolder,
    cells: CellSources,
    counts: CountOptions,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="A model or a project's folder, to type the cells that have no type."
        ),
    ] = None,
    also: Also = None,
    pixel_size: options.PixelSize = None,
    model_pixel_size: options.ModelPixelSize = None,
    plane: options.Planes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure or convert cells that another program outlined.

    Writes the same files as `cytoseg segment`.

    Example: cytoseg measure images --nuclei masks --also geojson -o results
    """
    from napari_cytoseg.batch.cell_jobs import MeasureJob
    from napari_cytoseg.batch.folders import in_planes, refuse_overwriting
    from napari_cytoseg.cli.trained import open_model

    counting, typing = counts.resolve(), None if model is None else open_model(model)
    if counting.cell_filter.min_confidence:
        raise CytosegError("Only the model's own outlines have a confidence: leave out --min-confidence.")
    if typing is not None:
        if typing.types is None:
            raise CytosegError(f"{model} knows no cell types, which are all that measure takes from a model.")
        typing = replace(typing, pixel_size=model_pixel_size or typing.pixel_size)
    elif counting.cell_filter.min_type_probability:
        raise CytosegError("Only the model's own types have a probability: give --model.")
    planes = options.chosen_planes(plane)
    paired = cells.paired_with(images)
    sources = {one: source for file, source in paired.items() for one in in_planes(file, planes)}
    job = MeasureJob(
        sources=sources,
        model=typing,
        counting=counting,
        regions=counts.regions_of(images),
        output=output,
        also=also or (),
        pixel_size=pixel_size,
        overwrite=overwrite,
    )
    refuse_overwriting(
        (output / (file.name + ending) for file in sources for ending in job.ALL_ENDINGS),
        (path for file, source in sources.items() for path in (file.path, *source.paths)),
    )
    run_folder(job, list(sources), cell_tables(output, also), "cell", planes=planes == "all")


def export(
    images: options.Images,
    output: options.OutputFolder,
    cells: CellSources,
    validation: Annotated[
        float, typer.Option(min=0, max=0.5, help="The share of cases for validation.")
    ] = 0.15,
    test: Annotated[float, typer.Option(min=0, max=0.5, help="The share of cases for testing.")] = 0.15,
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV or XLSX table that gives each image's new name."),
    ] = None,
    pixel_size: options.PixelSize = None,
    plane: options.Plane = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a training set for Cellpose and COCO, under neutral names.

    Each subfolder of IMAGES is a case, and stays in one split.

    Example: cytoseg export images --outlines outlines -o set --key names.csv
    """
    from napari_cytoseg.cells.cells import Cells
    from napari_cytoseg.formats.images import read_image
    from napari_cytoseg.formats.layout import Layout
    from napari_cytoseg.formats.manifests import OutputManifest, Source
    from napari_cytoseg.formats.pixel_size import read_pixel_size
    from napari_cytoseg.formats.tables import check_table_name, write_table
    from napari_cytoseg.formats.training_set import DatasetImage, split_by_case, write_training_set

    if key is not None:
        check_table_name(key)
    sources = cells.paired_with(images)
    splits = split_by_case([file.relative.partition("/")[0] for file in sources], validation, test)
    written: list[tuple[str, str]] = []

    def manifest_of(key: Path, rows: list[tuple[str, str]]) -> OutputManifest:
        """A key is the only way back from its set, so only one that says the same may replace it."""
        places = {file.relative: str(file.path.resolve()) for file in sources}
        mark = [(places[name], split) for name, split in rows]
        return OutputManifest.of_file(
            key, source=Source("another training set", lambda: [mark]), overwrite=overwrite
        )

    if key is not None:
        manifest_of(
            key, [(file.relative, split) for file, split in zip(sources, splits, strict=True)]
        ).check()

    def read_each() -> Iterator[DatasetImage]:
        for (file, source), split in zip(sources.items(), splits, strict=True):
            try:
                image = read_image(file.path, plane)
                found = Cells.from_outlines(
                    source.read(Layout.of(file.path, image.shape, plane)), image.shape
                )
                item = DatasetImage(image, found, split, pixel_size or read_pixel_size(file.path))
            except CytosegError as error:
                warn(str(error))
                continue
            written.append((file.relative, split))
            yield item

    with progress_bar() as bar:
        names = write_training_set(output, bar.track(read_each(), len(sources), description="Exporting"))
    if names and key is not None:
        table = pd.DataFrame(written, columns=["image", "split"]).assign(name=[f"{n}.png" for n in names])
        with manifest_of(key, written).replacing() as draft:
            write_table(draft.path(key.suffix), table)
    if names:
        say(f"{counted(len(names), 'image')} written to {output}.")
    if len(names) < len(sources):
        raise typer.Exit(1)
