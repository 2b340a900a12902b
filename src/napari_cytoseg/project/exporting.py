"""A project's cells in the files that other tools read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.core.cache import NO_CACHE, StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.file_names import comparable, legal_stem
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.geojson_parts import ZIPPED, zip_if_large
from napari_cytoseg.formats.imagej import write_rois
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.manifests import OutputManifest, Source
from napari_cytoseg.formats.masks import write_classes, write_objects
from napari_cytoseg.formats.tables import check_table_name, mixed_units, write_table
from napari_cytoseg.formats.training_set import DatasetImage, split_by_case, write_training_set
from napari_cytoseg.project.cell_map import CellMap, compose
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.layouts import layout_of
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import normalization_of, propose
from napari_cytoseg.project.unsaved import export_manifests

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Exported:
    """One image's cells: its truth if it has any, or else its active annotation as the viewer shows it."""

    entry: Entry
    pixels: np.ndarray
    cells: CellMap

    def table(self) -> "pd.DataFrame":
        return self.cells.measure(self.pixels, self.entry.record.pixel_size)


def _write_geojson(stem: Path, item: Exported) -> None:
    measurements = item.table().set_index("cell").to_dict("index")
    write_geojson(f"{stem}.geojson", item.cells.outlines(), measurements, layout_of(item.entry))
    zip_if_large(Path(f"{stem}.geojson"))


def _write_labels(stem: Path, item: Exported) -> None:
    size = item.entry.record.pixel_size
    write_classes(f"{stem}_classes.png", item.cells.classes, layout_of(item.entry))
    write_objects(f"{stem}_cells.tif", item.cells.cells, size)
    write_objects(f"{stem}_nuclei.tif", item.cells.nuclei, size)


WRITERS: dict[str, Callable[[Path, Exported], None]] = {
    "QuPath GeoJSON": _write_geojson,
    "ImageJ ROI sets": lambda stem, item: write_rois(
        f"{stem}_rois.zip", item.cells.outlines(), layout_of(item.entry)
    ),
    "Label images": _write_labels,
    "Overlay pictures": lambda stem, item: write_image(
        f"{stem}_overlay.png", draw_overlay(item.pixels, item.cells.cells, item.cells.nuclei)
    ),
}
_ENDINGS = {
    "QuPath GeoJSON": (".geojson", f".geojson{ZIPPED}"),
    "ImageJ ROI sets": ("_rois.zip",),
    "Label images": ("_cells.tif", "_nuclei.tif", "_classes.png"),
    "Overlay pictures": ("_overlay.png",),
}


class Export:
    """One export of some entries. An image that cannot be exported is noted, and the rest go on."""

    def __init__(self, project: Project, entries: Sequence[Entry], cache: StageCache | None = None) -> None:
        self._project, self._entries = project, entries
        self._cache = StageCache() if cache is None else cache  # Or each image would train the model anew.
        self.count = 0
        self.problems: list[str] = []

    def to_files(self, kind: str, folder: Path, *, overwrite: bool = False) -> None:
        """A file or files for each image, of one of the `WRITERS`' kinds."""
        stems = dict(zip(self._project.entries, file_stems(self._project.entries), strict=True))
        home = export_manifests(folder)
        manifests = {
            entry: OutputManifest(folder, stems[entry], _ENDINGS[kind], _source(entry), overwrite, home)
            for entry in self._entries
        }
        for manifest in manifests.values():
            manifest.check()
        for item in self._items(self._entries, measured=WRITERS[kind] is _write_geojson):
            with manifests[item.entry].replacing() as draft:
                WRITERS[kind](draft.path(""), item)

    def to_table(self, path: Path) -> None:
        import pandas as pd

        check_table_name(path)
        tables, names = [], distinct_names(self._project.entries)
        for item in self._items(self._entries, measured=True):
            record, annotation = item.entry.record, item.cells.annotation
            about = {
                "image": names[item.entry],
                "case": record.case,
                "state": record.state,
                "annotation": annotation.name,
            }
            table = item.table()
            tables.append(table.assign(**about)[[*about, *table.columns]])
        if tables:
            write_table(path, joined := pd.concat(tables, ignore_index=True))
            if mixed := mixed_units(joined):
                self.problems.append(f"{mixed} Give it a pixel size in the Project dock.")

    def to_training_set(self, folder: Path) -> None:
        """Approved images only. The locked test set is the test split, and no case is divided."""
        entries = [entry for entry in self._entries if entry.record.state == "approved"]
        if not entries:
            raise CytosegError("A training set holds approved images, and none is approved yet.")
        held_out = set(self._project.held_out())
        free = [entry for entry in entries if entry not in held_out]
        cases = [entry.record.case or entry for entry in free]
        splits = dict(
            zip(free, split_by_case(cases, test=0) if held_out else split_by_case(cases), strict=True)
        )
        write_training_set(
            folder,
            (
                DatasetImage(
                    i.pixels, i.cells.outlines(), splits.get(i.entry, "test"), i.entry.record.pixel_size
                )
                for i in self._items(entries)
            ),
        )

    def _items(self, entries: Sequence[Entry], *, measured: bool = False) -> Iterator[Exported]:
        """Cells that are `measured` need the model even where they are not its own, for its glass."""
        for index, entry in enumerate(entries):
            report(f"Exporting image {index + 1} of {len(entries)}", index / len(entries))
            try:
                item = self._read(entry, measured)
            except CytosegError as error:
                self.problems.append(str(error))
            else:
                yield item
                self.count += 1

    def _read(self, entry: Entry, measured: bool) -> Exported:
        name = entry.record.name
        if entry.is_windowed:
            raise CytosegError(f"{name} is too large to export whole.")
        pixels = entry.pixels()
        window, annotation = Window(0, 0, *pixels.shape[:2]), entry.work.truth or entry.work.annotation
        if entry.record.state == "approved" and not annotation.approved:
            raise CytosegError(f"The approved cells of {name} cannot be read.")
        model = None
        if annotation.follows_model or measured:
            # Finished cells must come out even if no model can be trained.
            with nullcontext() if annotation.follows_model else suppress(CytosegError):
                model = learn(self._project, self._cache, entry).model
        if model is None:
            if annotation.follows_model and not annotation.cells:
                raise CytosegError(f"{name} has no cells yet.")
            cells = compose(annotation, None, window)
        elif annotation.follows_model:
            cells = compose(annotation, propose(entry, model, pixels, window, NO_CACHE)[1], window)
        else:
            glass = normalization_of(entry, model, pixels, self._cache).glass
            cells = replace(compose(annotation, None, window), glass=glass, taught=model.classes)
        return Exported(entry, pixels, cells)


def _source(entry: Entry) -> Source:
    return Source("another image of that name", lambda: [entry.record.id])


def file_stems(entries: Sequence[Entry]) -> list[str]:
    """A safe file name for each entry, all different even where letter case is ignored."""
    taken: set[str] = set()
    stems = []
    for entry, name in distinct_names(entries).items():
        wanted = stem = legal_stem((name.rpartition(".")[0] or name) if entry.record.path else name)
        number = 1
        while comparable(stem) in taken:
            number += 1
            stem = f"{wanted}-{number}"
        taken.add(comparable(stem))
        stems.append(stem)
    return stems
