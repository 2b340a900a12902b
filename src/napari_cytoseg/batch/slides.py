"""Segmenting a whole slide into cells.csv, summary.csv, cells.geojson and labels.ome.zarr.

Its cells are measured tile by tile, then typed and counted, and then written. All of that happens in a hidden
folder. Where that is kept, a correction or a type makes only what it changes be done again.
"""

import json
import secrets
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import shapely
import xxhash

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.counting import COUNT_FILES, Counting
from napari_cytoseg.batch.lasting_numbers import LastingNumbers
from napari_cytoseg.batch.recipes import LABELS, OUTLINES, SLIDE_SUMMARY, TABLE, WORKBOOK, key_of
from napari_cytoseg.batch.tasks import Engine, working_in
from napari_cytoseg.batch.tiles import Segmenter, fitting_side
from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.regions import Regions, named_regions
from napari_cytoseg.core.errors import CytosegError, needing_extra
from napari_cytoseg.core.inputs import checked_pixel_size
from napari_cytoseg.core.tiles import TileGrid
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.file_names import lies_in
from napari_cytoseg.formats.geojson_parts import ZIPPED
from napari_cytoseg.formats.manifests import STATE_FOLDER, Draft, OutputManifest, Source
from napari_cytoseg.formats.slides.opening import open_slide
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.segmentation.model import Model

if TYPE_CHECKING:
    from napari_cytoseg.batch.measured_slide import MeasuredSlide
    from napari_cytoseg.batch.slide_counts import SlideCounts

WORK = Path(STATE_FOLDER, "slide")
"""In an output folder. It has a folder for each `SlideRun`."""
NUMBERS = "numbers.npz"
"""In that of a run whose work is kept."""

# The order in which they appear, so that the summary means that all of them are there.
_PARTS = OUTLINES + ZIPPED
_OUTPUTS = (LABELS, OUTLINES, _PARTS, TABLE, WORKBOOK, *COUNT_FILES, SLIDE_SUMMARY)
_TILES_AT_ONCE = 4


class OneSizeUnknownError(CytosegError):
    """The pixel size of the slide is known and that of the model is not, or the reverse."""


@dataclass(frozen=True)
class SlideResult:
    """A finished run's folder, and its summary."""

    folder: Path
    key: str
    """Equal for as long as the cells keep their numbers."""
    height: int
    width: int
    pixel_size: float | None
    cells: int
    warning: str = ""
    """If the slide is unlike the painted images, or the model had to adapt to its size."""
    corrections: str = ""
    """The key of the state of the corrections that it has, if any."""

    @classmethod
    def read(cls, folder: Path) -> "SlideResult | None":
        """None unless a run has finished there."""
        try:
            result = cls(folder, **json.loads((folder / SLIDE_SUMMARY).read_bytes()))
        except (OSError, TypeError, ValueError):
            return None
        return result if all((folder / name).exists() for name in (LABELS, OUTLINES, TABLE)) else None


def segment_slide(
    slide: Slide | str | Path,
    model: Model,
    output: str | Path,
    *,
    pixel_size: float | None = None,
    regions: Regions | shapely.Geometry | None = None,
    counting: Counting | None = None,
    workbook: bool = False,
    strokes: Strokes | None = None,
    corrections: Corrections | None = None,
    tile: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> SlideResult:
    """Segment a whole slide tile by tile, going on from where an equal run stopped.

    Parameters
    ----------
    slide : str, Path or Slide
    model : Model
    output : str or Path
        A folder. Earlier outputs in it stay as they are until the new ones are whole.
    pixel_size : float, optional
        In µm. Overrides the slide's own.
    regions : shapely.Geometry, or mapping from a name to one, optional
        In the slide's pixels. Only cells centred in one are kept, and each name is counted apart.
    counting : Counting, optional
        Which cells count, and what else is written of them. By default only "Not a cell" is left out.
    workbook : bool, optional
        Also write cells.xlsx.
    strokes : Strokes, optional
        A project's strokes on this slide, which the result obeys.
    corrections : Corrections, optional
        A project's deleted, drawn, corrected and typed cells on this slide, which the result keeps.
    tile : int, optional
        A tile's side. By default it suits the model.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    overwrite : bool, optional
        Also replace another slide's results, and files that were edited or are not ours.

    Returns
    -------
    result : SlideResult
    """
    slide = slide if isinstance(slide, Slide) else open_slide(slide)
    (counting := counting or Counting()).check(model, corrections.type_names if corrections else ())
    if regions is not None:
        regions = named_regions(regions.items() if isinstance(regions, Mapping) else [("", regions)])
    run = SlideRun.of(slide, model, Path(output), pixel_size, strokes, tile)
    request = Request(model.types, regions, counting, corrections, workbook)
    return run.write(request, scheduler, overwrite=overwrite)


@dataclass(frozen=True, eq=False)
class Request:
    """All that can change without the slide being segmented again."""

    types: TypeClassifier | None = None
    regions: Regions | None = None
    counting: Counting = field(default_factory=Counting)
    corrections: Corrections | None = None
    workbook: bool = False

    @property
    def cells_key(self) -> str:
        """Differs between requests whose cells could, before they are typed and filtered."""
        return key_of(
            self.regions and [(name, area.wkb_hex) for name, area in self.regions.items()],
            self.corrections and self.corrections.outlines_key,
        )


@dataclass(frozen=True, eq=False)
class SlideRun:
    """One model on one slide, with a folder for the results. Make it with `of`."""

    segmenter: Segmenter
    output: Path
    key: str
    """Names all that its tiles depend on, but for corrections."""
    source: Source
    _latest: dict[str, "MeasuredSlide"] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        slide: Slide,
        model: Model,
        output: Path,
        pixel_size: float | None = None,
        strokes: Strokes | None = None,
        tile: int | None = None,
    ) -> Self:
        """The model's types are not used: each `Request` has its own."""
        size = slide.pixel_size if pixel_size is None else checked_pixel_size(pixel_size)
        check_sizes(model, size)
        if tile is not None and tile not in range(64, 4097, 32):
            raise CytosegError(f"A tile's side must be a multiple of 32 from 64 to 4096, not {tile}.")
        _check_output(output := output.absolute(), slide)
        normalization = model.normalization(slide)
        model = replace(model, types=None).adapted_to(slide, size, normalization=normalization)
        side = fitting_side(model.tiling(size)) if tile is None else tile
        # Pixels that come from no file cannot be known again, but for the sample that tells slides apart.
        contents = checksum(slide.files) if slide.files else None
        mark = contents or xxhash.xxh3_128_hexdigest(slide.sample.tobytes()), slide.plane
        painted = (strokes.tiles if strokes else {}).items()
        key = key_of(
            contents or secrets.token_hex(),
            [slide.shape, slide.plane, size, side, model.checksum],
            sorted((at, xxhash.xxh3_128_hexdigest(own.packed)) for at, own in painted),
        )
        segmenter = Segmenter(slide, TileGrid(slide.shape, side), model, normalization, size, strokes)
        return cls(segmenter, output, key, Source("another slide or plane", lambda: [mark]))

    @property
    def work(self) -> Path:
        return self.output / WORK / self.key[:12]  # Paths may end at 260 characters on Windows.

    def write(
        self, request: Request, scheduler: str | None = None, *, overwrite: bool = False
    ) -> SlideResult:
        """Once, leaving only the outputs."""
        self._check(request, manifest := self._manifest(overwrite))
        with working_in(self.output / STATE_FOLDER, scheduler, _TILES_AT_ONCE) as engine:
            numbers = LastingNumbers(key_of(self.key, request.cells_key))
            if (summary := manifest.contents_if_current(self._whole_key(request, numbers))) is None:
                self._remove_other_runs(finished_too=False)
                counts = self._count(request, numbers, engine)
                summary = self._publish(request, counts, manifest, engine, shutil.move)
            shutil.rmtree(self.work.parent, ignore_errors=True)
        return SlideResult(self.output, **summary)

    def update(
        self,
        request: Request,
        counted: Callable[["SlideCounts"], object],
        *,
        is_first: bool = False,
        overwrite: bool = False,
    ) -> SlideResult:
        """As `write`, but it keeps its work for the next request, in which cells keep their numbers.

        It calls `counted` before it writes, which takes longer, and may fail if a file is open in Excel.
        """
        manifest = self._manifest(overwrite)
        if is_first:
            self._check(request, manifest)
        elif not (self.work / NUMBERS).exists():
            raise CytosegError(f"{self.output} was moved, or has other results now.")
        with working_in(self.output / STATE_FOLDER, None, _TILES_AT_ONCE) as engine:
            if is_first:
                self._remove_other_runs(finished_too=False)
            numbers = LastingNumbers.read(self.work / NUMBERS, key_of(self.key, request.cells_key))
            counts = self._count(request, numbers, engine)
            counts.measured.numbers.write(self.work / NUMBERS)
            counted(counts)
            if (summary := manifest.contents_if_current(self._whole_key(request, numbers))) is None:
                self._check(request, manifest)
                summary = self._publish(request, counts, manifest, engine, shutil.copytree)
            counts.measured.tidy()
            if is_first:
                self._remove_other_runs(finished_too=True)
        return SlideResult(self.output, **summary)

    def _manifest(self, overwrite: bool) -> OutputManifest:
        return OutputManifest(self.output, "", _OUTPUTS, self.source, overwrite)

    def _check(self, request: Request, manifest: OutputManifest) -> None:
        optional = *[WORKBOOK] * request.workbook, *request.counting.files
        manifest.check([LABELS, OUTLINES, _PARTS, TABLE, *optional, SLIDE_SUMMARY])

    def _whole_key(self, request: Request, numbers: LastingNumbers) -> str:
        counting, types, corrections = request.counting, request.types, request.corrections
        return key_of(
            [numbers.key, request.cells_key, corrections and corrections.key, self.segmenter.slide.name],
            types
            and [types.names, types.labels.tolist(), xxhash.xxh3_128_hexdigest(types.examples.tobytes())],
            [counting.recipe, counting.report, counting.named_types, counting.ranked_type, request.workbook],
        )

    def _remove_other_runs(self, *, finished_too: bool) -> None:
        """The results that are there must stay correctable until they are replaced."""
        for other in set(self.work.parent.glob("*")) - {self.work}:
            if finished_too or not (other / NUMBERS).exists():
                shutil.rmtree(other, ignore_errors=True)

    def _count(self, request: Request, numbers: LastingNumbers, engine: Engine) -> "SlideCounts":
        with needing_extra("slide", "Segmenting a slide"):
            from napari_cytoseg.batch.measured_slide import MeasuredSlide
            from napari_cytoseg.batch.slide_counts import SlideCounts
            from napari_cytoseg.formats.slides import label_pyramid  # noqa: F401 (before the long work)

        needs = {"has_features": request.types is not None, "each_nucleus": request.counting.each_nucleus}
        key = key_of(numbers.key, request.cells_key, needs)
        if (measured := self._latest.get(key)) is None or not measured.is_whole:
            segmenter = replace(self.segmenter, corrections=request.corrections)
            measured = MeasuredSlide.of(segmenter, request.regions, numbers, self.work, engine, **needs)
            self._latest.clear()
            self._latest[key] = measured
        return SlideCounts.of(measured, request.types, request.corrections, request.counting)

    def _publish(
        self,
        request: Request,
        counts: "SlideCounts",
        manifest: OutputManifest,
        engine: Engine,
        take: Callable[[Path, Path], object],
    ) -> dict[str, Any]:
        """`take` moves or copies the labels out of the work."""
        from napari_cytoseg.batch.slide_labels import write_labels
        from napari_cytoseg.batch.slide_tables import write_tables

        segmenter, numbers = self.segmenter, counts.measured.numbers
        draft = Draft(self.work / "outputs", "", self._whole_key(request, numbers))
        shutil.rmtree(draft.folder, ignore_errors=True)
        labels = write_labels(counts, engine)
        write_tables(counts, draft, workbook=request.workbook)
        take(labels, draft.path(LABELS))
        height, width = segmenter.grid.shape
        summary = {"key": numbers.key, "height": height, "width": width}
        summary |= {"pixel_size": segmenter.pixel_size, "cells": len(counts.kept)}
        if request.corrections is not None:
            summary["corrections"] = request.corrections.key
        if (likeness := segmenter.model.likeness) and likeness.flags:
            summary["warning"] = likeness.told("The slide")
        with atomic_write(draft.path(SLIDE_SUMMARY)) as file:
            file.write(json.dumps(summary, indent=1).encode())
        manifest.publish(replace(draft, contents=summary))
        shutil.rmtree(draft.folder, ignore_errors=True)
        return summary


def check_sizes(model: Model, pixel_size: float | None) -> None:
    """A 20× model on a 40× scan gives nonsense that looks like a result, so one size is never assumed."""
    if model.pixel_size is None and pixel_size is not None:
        raise OneSizeUnknownError(
            f"The slide's pixel size is {pixel_size:g} µm, but the model does not know its own."
        )
    if model.pixel_size is not None and pixel_size is None:
        raise OneSizeUnknownError(
            f"The model's pixel size is {model.pixel_size:g} µm, but the slide does not say its own."
        )


def _check_output(output: Path, slide: Slide) -> None:
    for file in slide.files:
        if lies_in(output / LABELS, file) or lies_in(file, output / LABELS):
            raise CytosegError(
                f"The results would be written over the slide in {file}: choose another folder."
            )
