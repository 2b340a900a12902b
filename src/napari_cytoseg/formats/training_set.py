"""Truth as a training set for deep models: Cellpose's pairs, class masks and COCO, under neutral names."""

import json
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import Outlines
from napari_cytoseg.cells.polygons import Area, area_mask
from napari_cytoseg.core.classes import BACKGROUND, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.file_names import looks_empty
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes, write_objects
from napari_cytoseg.imaging.labels import consecutive

Split = Literal["train", "validation", "test"]

_CATEGORIES = {"cell": 1, "nucleus": 2}


@dataclass(frozen=True)
class DatasetImage:
    image: np.ndarray
    cells: Cells
    split: Split = "train"
    pixel_size: float | None = None


def split_by_case(cases: Sequence[Hashable], validation: float = 0.15, test: float = 0.15) -> list[Split]:
    """A split for each image, given its case. The shares are of cases, and a case is never divided."""
    order = list(dict.fromkeys(cases))
    random.Random(0).shuffle(order)
    shares: dict[Split, float] = {"test": test, "validation": validation}
    held_out = [
        split
        for split, share in shares.items()
        if share > 0
        for _ in range(max(round(share * len(order)), 1))
    ]
    splits = dict(zip(order[1:], held_out, strict=False))
    return [splits.get(case, "train") for case in cases]


def write_training_set(folder: str | Path, images: Iterable[DatasetImage]) -> list[str]:
    """Write into a new or empty folder, one image at a time. Returns the name that each was given."""
    folder = Path(folder)
    # Files of an earlier export would put one image in two splits.
    if folder.is_dir() and not looks_empty(folder):
        raise CytosegError(f"{folder} is not empty: a training set needs a folder of its own.")
    names: dict[str, list[str]] = defaultdict(list)
    coco: dict[str, dict[str, list[Any]]] = defaultdict(lambda: {"images": [], "annotations": []})
    given = []
    for number, item in enumerate(images, 1):
        name = f"{number:04}"
        _write_pairs(folder, f"{item.split}/{name}", item)
        height, width = item.image.shape[:2]
        entry = {
            "id": number,
            "file_name": f"images/{item.split}/{name}.png",
            "width": width,
            "height": height,
        }
        coco[item.split]["images"].append(entry | {"pixel_size_um": item.pixel_size})
        annotations = coco[item.split]["annotations"]
        for annotation in _annotations(item.cells.outlines, (height, width)):
            annotations.append({"id": len(annotations) + 1, "image_id": number, **annotation})
        names[item.split].append(name)
        given.append(name)
    categories = [{"id": number, "name": name} for name, number in _CATEGORIES.items()]
    documents = {
        f"coco/{split}.json": {"info": {}, "categories": categories, **part} for split, part in coco.items()
    }
    for name, document in {**documents, **({"splits.json": names} if given else {})}.items():
        with atomic_write(folder / name) as file:
            file.write(json.dumps(document, separators=(",", ":")).encode())
    return given


def _write_pairs(folder: Path, name: str, item: DatasetImage) -> None:
    classes = item.cells.classes
    write_image(folder / f"images/{name}.png", item.image)
    write_classes(folder / f"classes/{name}.png", classes)

    # Cellpose has no value for "unknown", so ignored areas are painted over with bare glass.
    ignored, image = classes == UNPAINTED, item.image
    if ignored.any():
        glass = image[classes == BACKGROUND][::7]
        image = np.where(ignored[..., None], np.median(glass, axis=0) if len(glass) else 255, image).astype(
            np.uint8
        )
    cells, flat = item.cells.outlines.cells, item.cells.with_lobes_joined()
    for kind, part, labels in (("cells", "cell", flat.cells), ("nuclei", "nucleus", flat.nuclei)):
        if not cells or any(getattr(cell, part) is not None for cell in cells):
            in_order, _ = consecutive(labels * ~ignored)
            write_image(folder / f"cellpose-{kind}/{name}.png", image)
            write_objects(folder / f"cellpose-{kind}/{name}_masks.tif", in_order, item.pixel_size)


def _annotations(outlines: Outlines, shape: tuple[int, int]) -> Iterator[dict[str, Any]]:
    """COCO's objects. An ignored area is a crowd of each category, which training and scoring pass over."""
    for cell in outlines.cells:
        for category, area in zip(_CATEGORIES.values(), (cell.cell, cell.nucleus), strict=True):
            if area is not None and (region := _region(area, shape, crowd=False)):
                yield region | {
                    "category_id": category,
                    "attributes": {"cell": int(cell.id), "type": outlines.types.get(cell.id, "")},
                }
    for area in outlines.ignored:
        if region := _region(area, shape, crowd=True):
            yield from (region | {"category_id": category} for category in _CATEGORIES.values())


def _region(area: Area, shape: tuple[int, int], crowd: bool) -> dict[str, Any]:
    window, mask = area_mask(area, Window.of(shape))
    if not mask.any():
        return {}
    polygons = shapely.get_parts(area)
    segmentation: Any
    if crowd or shapely.get_num_interior_rings(polygons).any():
        # Run lengths down the columns, since COCO's polygons cannot have holes.
        x, y = np.nonzero(mask.T)
        filled = (x + window.left) * shape[0] + y + window.top
        changes = np.setxor1d(filled, filled + 1, assume_unique=True)
        segmentation = {
            "size": shape,
            "counts": np.diff(changes, prepend=0, append=shape[0] * shape[1]).tolist(),
        }
    else:
        segmentation = [shapely.get_coordinates(polygon)[:-1].ravel().tolist() for polygon in polygons]
    box = [window.left, window.top, mask.shape[1], mask.shape[0]]
    return {"segmentation": segmentation, "bbox": box, "area": int(mask.sum()), "iscrowd": int(crowd)}
