"""Other tools' masks and outlines as strokes or annotations."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.outlines import Outlines, outlines_from_labels
from napari_cytoseg.cells.polygons import trace_mask
from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.annotations import CellFiles
from napari_cytoseg.formats.layout import MaskOrientation
from napari_cytoseg.formats.mask_meaning import MaskMeaning
from napari_cytoseg.formats.masks import check_size, read_mask
from napari_cytoseg.formats.pairing import pair_by_name
from napari_cytoseg.formats.reading import explain_unused
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.work import Work


@dataclass(frozen=True)
class ClassMask:
    """A mask whose values stand for classes, to be read as strokes or as whole cells."""

    path: Path
    meaning: MaskMeaning | None
    as_strokes: bool
    orientation: MaskOrientation | None = None


Source = CellFiles | ClassMask


@dataclass(frozen=True)
class Imported:
    """What was read for an entry. Reading is slow and safe on any thread; `apply` is neither."""

    entry: Entry
    name: str
    content: Outlines | np.ndarray
    are_patches: bool = False

    @classmethod
    def read(cls, entry: Entry, source: Source) -> "Imported":
        entry.load()
        layout = replace(entry.layout(), masks=source.orientation)
        if isinstance(source, CellFiles):
            return cls(entry, source.paths[0].name, source.read(layout))
        mask = read_mask(source.path, layout)
        classes = check_size(source.path, mask.classes(source.meaning), layout.shape)
        if source.as_strokes:
            return cls(entry, source.path.name, classes)
        objects = mask.objects_among(classes)
        return cls(entry, source.path.name, _outlines_of(classes, objects), are_patches=objects is None)

    def apply(self, author: str) -> None:
        """One step of undo. Nothing that the entry holds is replaced."""
        self.entry.change(self._added_to(self.entry.work, author))

    def _added_to(self, work: Work, author: str) -> Work:
        if isinstance(self.content, Outlines):
            annotation = Annotation.standalone(work.unused_name(self.name), author, self.content)
            return work.with_annotation(replace(annotation, are_patches=self.are_patches))
        return replace(work, strokes=work.strokes.under(self.content))


def _outlines_of(classes: np.ndarray, objects: np.ndarray | None) -> Outlines:
    """Unless `objects` are numbered, each connected patch is one cell. Unknown pixels are ignored."""
    from skimage.measure import label

    has_cytoplasm = (classes == CYTOPLASM).any()
    if objects is None:
        cells, nuclei = label(classes >= CYTOPLASM) if has_cytoplasm else None, label(classes == NUCLEUS)
    else:
        cells, nuclei = (objects, None) if has_cytoplasm else (None, objects)
    unknown = trace_mask(classes == UNPAINTED)
    return Outlines(outlines_from_labels(cells, nuclei), (unknown,) if unknown else ())


def adopt_types(project: Project, imported: Sequence[Imported]) -> None:
    """Add the imported cells' types, such as QuPath's classifications, to the project's list."""
    types = (one.content.types.values() for one in imported if isinstance(one.content, Outlines))
    project.set_types([*project.types, *itertools.chain(*types)])


def pair_with_entries(
    entries: Sequence[Entry], folder: Path, prefer: str = ""
) -> tuple[dict[Entry, Path], list[Path]]:
    """Each entry's file in `folder`, by name, and the files that belong to none."""
    by_path = {entry.record.path: entry for entry in entries if entry.record.path and entry.record.has_file}
    pairs: dict[Entry, Path] = {}
    strays: set[Path] | None = None
    for parent in {path.parent for path in by_path}:
        pairing = pair_by_name(parent, folder, prefer)
        for image, mask in pairing.pairs:
            if image.path.parent == parent and image.path in by_path:
                pairs[by_path[image.path]] = mask
        strays = set(pairing.lone_masks) if strays is None else strays & set(pairing.lone_masks)
    # One mask cannot be that of two images with the same name in different folders.
    doubtful = {mask for mask, count in Counter(pairs.values()).items() if count > 1}
    pairs = {entry: pairs[entry] for entry in entries if entry in pairs and pairs[entry] not in doubtful}
    if not pairs:
        explain_unused(folder)
        raise CytosegError(f"No file in {folder} is named like one of the project's images.")
    return pairs, sorted((strays or set()) | doubtful)
