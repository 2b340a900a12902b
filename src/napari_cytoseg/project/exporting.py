"""A project's cells in the files that other tools read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_cytoseg.cell_types.filters import kept_rows, only_cells
from napari_cytoseg.cell_types.regions import in_regions
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.formats.cell_files import CELL_FILES, ImageCells
from napari_cytoseg.formats.file_names import comparable, legal_stem
from napari_cytoseg.formats.manifests import OutputManifest, Source
from napari_cytoseg.formats.tables import check_table_name, mixed_units, write_table
from napari_cytoseg.formats.training_set import DatasetImage, split_by_case, write_training_set
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.measured_cells import FoundCells
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.type_learning import TypeLearner
from napari_cytoseg.project.typed_cells import regions_of
from napari_cytoseg.project.unsaved import export_manifests

_FILES = CELL_FILES | {"geojson": CELL_FILES["geojson"]._replace(ending=".geojson")}
WRITERS = list(dict.fromkeys(file.title for file in _FILES.values()))
"""The Export menu's entries."""


class Export:
    """One export of some entries. An image that cannot be exported is noted, and the rest go on."""

    def __init__(self, project: Project, entries: Sequence[Entry], cache: StageCache | None = None) -> None:
        self._project, self._entries = project, entries
        self._cache = StageCache() if cache is None else cache  # Or each image would train the model anew.
        self._learner = TypeLearner(project, self._cache)
        self.count = 0
        self.problems: list[str] = []

    def to_files(self, kind: str, folder: Path, *, overwrite: bool = False) -> None:
        """A file or files for each image, of one of the `WRITERS`' kinds."""
        stems = dict(zip(self._project.entries, file_stems(self._project.entries), strict=True))
        home, files = export_manifests(folder), [file for file in _FILES.values() if file.title == kind]
        endings = [ending for file in files for ending in file.endings]
        manifests = {
            entry: OutputManifest(folder, stems[entry], endings, _source(entry), overwrite, home)
            for entry in self._entries
        }
        for manifest in manifests.values():
            manifest.check()
        for entry, item in self._items(self._entries):
            with manifests[entry].replacing() as draft:
                for file in files:
                    file.write(draft.path(file.ending), item)

    def to_table(self, path: Path) -> None:
        check_table_name(path)
        tables, names = [], distinct_names(self._project.entries)
        for entry, item in self._items(self._entries):
            record, annotation = entry.record, item.cells.annotation
            about = {
                "image": names[entry],
                "case": record.case,
                "state": record.state,
                "annotation": annotation.name,
            }
            tables.append(item.table.assign(**about)[[*about, *item.table.columns]])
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
                DatasetImage(item.image, item.cells, splits.get(entry, "test"), item.pixel_size)
                for entry, item in self._items(entries, as_truth=True)
            ),
        )

    def _items(
        self, entries: Sequence[Entry], *, as_truth: bool = False
    ) -> Iterator[tuple[Entry, ImageCells]]:
        """`as_truth` is with no predicted type, and with no cell left out."""
        for index, entry in enumerate(entries):
            report(f"Exporting image {index + 1} of {len(entries)}", index / len(entries))
            try:
                item = self._read(entry, as_truth)
            except CytosegError as error:
                self.problems.append(str(error))
            else:
                yield entry, item
                self.count += 1
        untaught = self._learner.problems.values()
        self.problems += [problem for problem in untaught if problem not in self.problems]

    def _read(self, entry: Entry, as_truth: bool) -> ImageCells:
        if entry.is_windowed:
            raise CytosegError(f"{entry.record.name} is too large to export whole.")
        learner = TypeLearner(self._project, self._cache, entry) if entry.record.sample else self._learner
        found = learner.find(entry)
        if as_truth:
            return ImageCells(found.pixels, found.cells, entry.record.pixel_size, entry.layout())
        return as_exported(learner, entry, found)


def as_exported(learner: TypeLearner, entry: Entry, found: FoundCells) -> ImageCells:
    """The cells that count, each with its type and its region."""
    cells, size, cell_filter = found.cells, entry.record.pixel_size, learner.project.counting.cell_filter
    if (classifier := learner.classifier) is not None:
        cells = classifier.typed(cells, found.features(size))
    else:
        cells = cells.with_attributes({}, type_colors=type_colors(learner.names))
    table = in_regions(cells.measure(found.pixels, size), cells, regions_of(entry))
    table = kept_rows(table, cell_filter)
    return ImageCells(found.pixels, only_cells(cells, table["cell"].tolist()), size, entry.layout(), table)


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
