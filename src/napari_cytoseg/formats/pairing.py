"""Finding the files in a folder, and the mask that belongs to each image."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.file_names import comparable, identity, is_hidden, lies_in
from napari_cytoseg.formats.reading import explain_unused

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".webp", ".gif", ".jp2", ".tif", ".tiff", ".svs")
OUTLINE_SUFFIXES = (".geojson", ".roi", ".zip")

_MASK_WORDS = (
    "(?:cp_)?masks?|labels?|classes|strokes|scribbles|gt|(?:ground[ _-]?)?truth|seg|segmentation|"
    "annotations?|lesion|rois|roiset"
)
_OBJECT_WORDS = "nuclei|cells"
_IMAGE_WORDS = "img|image|raw"
# What to take off a mask's name, in turn, for each kind of file that is wanted.
_AFFIXES = {
    "": ("", "classes", _MASK_WORDS, f"{_MASK_WORDS}|{_OBJECT_WORDS}"),
    "outlines": ("", _OBJECT_WORDS, _MASK_WORDS),
    **{kind: ("", kind, f"{kind}|{_MASK_WORDS}") for kind in ("cells", "nuclei")},
}


@dataclass(frozen=True)
class NamedFile:
    path: Path
    relative: str
    """The path inside the folder that was searched, with forward slashes. Tables show this."""
    name: str
    """`relative` without its extension, unless that would make two files' outputs collide."""
    plane: int | None = None
    """Which picture of a stack is meant."""


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[NamedFile, Path]]
    lone_images: list[Path]
    lone_masks: list[Path]


def find_images(source: str | Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[NamedFile]:
    """One file, or the images of a folder and its subfolders in natural order. Hidden files are left out."""
    source = Path(source)
    if not source.exists():
        raise CytosegError(f"There is no file or folder called {source}.")
    if not source.is_dir() or source.suffix.lower() == ".zarr":
        return [NamedFile(source, source.name, _stem(source.name))]
    relatives, seen = [], set()
    for folder, subfolders, names in os.walk(source, onerror=_refuse_folder, followlinks=True):
        place = Path(folder)
        # A link that leads back, or to a folder that is searched anyway, would give its images twice.
        leads_back = (
            place != source and place.is_symlink() and (lies_in(place, source) or lies_in(source, place))
        )
        if leads_back or identity(place) in seen:
            subfolders.clear()
            continue
        seen.add(identity(place))
        # A Zarr folder holds no image file, but may hold a million others.
        subfolders[:] = sorted(
            name for name in subfolders if not (is_hidden(name) or name.lower().endswith(".zarr"))
        )
        relatives += [
            Path(folder, name).relative_to(source).as_posix()
            for name in names
            if not is_hidden(name) and Path(name).suffix.lower() in suffixes
        ]
    if not relatives:
        explain_unused(source)
        raise CytosegError(f"There are no {'images' if '.png' in suffixes else 'outline files'} in {source}.")
    relatives.sort(key=_natural_order)
    names = _distinct_names(relatives)
    return [
        NamedFile(source / relative, relative, name) for relative, name in zip(relatives, names, strict=True)
    ]


def named_apart(files: Sequence[NamedFile]) -> list[NamedFile]:
    """Some of a folder's files, with the names that they would have if they were alone in it."""
    names = _distinct_names([file.relative for file in files])
    return [replace(file, name=name) for file, name in zip(files, names, strict=True)]


def is_outline_file(path: Path) -> bool:
    return path.suffix.lower() in (*OUTLINE_SUFFIXES, ".json")


def image_name_of(file: NamedFile) -> str:
    """The image that any file is named after, as a key: without letter case and such affixes as `_mask`."""
    return _key(_stem(file.relative), f"{_MASK_WORDS}|{_OBJECT_WORDS}|{_IMAGE_WORDS}|overlay|regions")


def is_named_like_a_mask(file: NamedFile) -> bool:
    """By an affix such as `_mask`, or by a folder such as `masks`."""
    words = f"{_MASK_WORDS}|{_OBJECT_WORDS}|regions"
    return re.search(rf"(?:^|[/ _.-])(?:{words})(?:$|[/ _.-])", _key(_stem(file.relative))) is not None


def last_word_of(file: NamedFile) -> str:
    """`nuclei` for `a_Nuclei.tif`, and nothing for a name of one word."""
    return "".join(re.split("[ _.-]", _without_folders(_key(_stem(file.relative))))[1:][-1:])


def pair_by_name(images: str | Path, masks: str | Path, prefer: str = "") -> Pairing:
    """Match images with masks or outline files, allowing for letter case and affixes such as `_mask`.

    Two single files are a pair whatever their names. An image with two equally likely masks gets neither,
    unless `prefer`, which is "cells", "nuclei" or "outlines", decides.
    """
    suffixes = (
        OUTLINE_SUFFIXES if prefer == "outlines" else IMAGE_SUFFIXES + (() if prefer else OUTLINE_SUFFIXES)
    )
    left, right = find_images(images), find_images(masks, suffixes)
    images, masks = Path(images), Path(masks)
    if images.is_file() and masks.is_file():
        return Pairing([(left[0], right[0].path)], [], [])
    if images.samefile(masks):
        # In one folder, `red_cells` is a mask only if there is an image called `red`.
        names = {_key(file.name) for file in left}
        left = [
            file
            for file in left
            if _key(file.name, f"{_MASK_WORDS}|overlay") == _key(file.name)
            and (
                _key(file.name, _OBJECT_WORDS) == _key(file.name)
                or _key(file.name, _OBJECT_WORDS) not in names
            )
        ]
    if lies_in(images, masks):
        own = {identity(file.path) for file in left}
        right = [file for file in right if identity(file.path) not in own]
    elif lies_in(masks, images):  # Those masks are not images.
        left = [file for file in left if not lies_in(file.path, masks)]

    found: dict[NamedFile, Path] = {}
    for place in (_with_folders, _without_folders):
        for words in _AFFIXES[prefer]:
            taken = set(found.values())
            free = [file for file in right if file.path not in taken]
            found |= _match([file for file in left if file not in found], free, words, place)

    # The other outputs that stand beside a paired NAME_classes.png are not strays.
    siblings = f"{_MASK_WORDS}|{_OBJECT_WORDS}|overlay|regions"
    taken = set(found.values())
    used = {_key(_stem(file.relative), siblings) for file in right if file.path in taken}
    return Pairing(
        [(file, found[file]) for file in left if file in found],
        [file.path for file in left if file not in found],
        [file.path for file in right if _key(_stem(file.relative), siblings) not in used],
    )


def _match(
    images: Sequence[NamedFile], masks: Sequence[NamedFile], words: str, place: Callable[[str], str]
) -> dict[NamedFile, Path]:
    """The pairs whose key belongs to exactly one image and one mask."""
    groups: dict[str, tuple[list[NamedFile], list[NamedFile]]] = defaultdict(lambda: ([], []))
    for image in images:
        groups[place(_key(image.name, words and _IMAGE_WORDS))][0].append(image)
    for mask in masks:
        groups[place(_key(_stem(mask.relative), words and f"{words}|{_IMAGE_WORDS}"))][1].append(mask)
    return {
        one[0]: other[0].path
        for one, other in groups.values()
        if len(one) == len(other) == 1 and _same_case(one[0], other[0])
    }


def _same_case(image: NamedFile, mask: NamedFile) -> bool:
    """False for `patient-a/1.png` and `patient-b/1.png`. Folders such as `images` and `masks` say nothing."""
    neutral = re.compile(f"(?:{_MASK_WORDS}|{_OBJECT_WORDS}|{_IMAGE_WORDS})s?")
    one, other = (
        {folder for folder in _key(file.relative).split("/")[:-1] if not neutral.fullmatch(folder)}
        for file in (image, mask)
    )
    return one <= other or other <= one


def _with_folders(key: str) -> str:
    return key


def _without_folders(key: str) -> str:
    return key.rpartition("/")[2]


def _key(name: str, words: str = "") -> str:
    """A name as Windows and macOS compare it, without these words before or after it."""
    folder, slash, stem = comparable(name).rpartition("/")
    if words:
        stem = re.sub(rf"^(?:{words})[ _.-]+|(?:[ _.-]+(?:{words}))+$", "", stem)
        stem = re.sub(r"(\.ome)?\.(png|jpe?g|bmp|tiff?)$", "", stem)
    return folder + slash + stem


def _stem(relative: str) -> str:
    return re.sub(r"(?<=[^/])(\.ome)?\.[^./]+$", "", relative, flags=re.IGNORECASE)


def _distinct_names(relatives: Sequence[str]) -> list[str]:
    stems = [_stem(relative) for relative in relatives]
    uses = Counter(map(_key, stems))
    taken, names = set(uses), []
    for relative, name in zip(relatives, stems, strict=True):
        if uses[_key(name)] > 1:
            name += relative[len(name) :].replace(".", "_")
            while _key(name) in taken:
                name += "_2"
            taken.add(_key(name))
        names.append(name)
    return names


def _natural_order(relative: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", relative.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], relative


def _refuse_folder(error: OSError) -> None:
    raise CytosegError(f"Cannot read the folder {error.filename}: {error.strerror}.")
