"""A model file: a zip of one JSON description and plain arrays. Opening one runs no code."""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 256 << 20
_KIND = "cytoseg model"
_DESCRIPTION = "model.json"

# What zip, JSON and array readers, and code that uses their output, raise on a damaged file.
DAMAGE = (
    zipfile.BadZipFile, zlib.error, ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError,
    TypeError, ValueError,
)  # fmt: skip


def damaged(path: str | Path) -> CytosegError:
    return CytosegError(f"{path} is damaged or is not a cytoseg model.")


def write_model(path: str | Path, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Entries carry no date, so the same model always gives the same bytes."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps({"kind": _KIND, "format_version": FORMAT_VERSION, **description}, indent=1)
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                np.lib.format.write_array(entry, np.asarray(array, order="C"), (1, 0), allow_pickle=False)


def _array(data: bytes) -> np.ndarray:
    """A view of the bytes that are there, so that a header cannot ask for memory."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    array = np.frombuffer(data, dtype, math.prod(shape), stream.tell()).reshape(shape)
    if dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise ValueError("A model holds finite numbers only.")
    return array.copy()


def read_model(path: str | Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The description and arrays that `write_model` was given."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise CytosegError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 20} MB, the limit for a model."
                )
            description = json.loads(archive.read(_DESCRIPTION))
            if description.pop("kind") != _KIND:
                raise damaged(path)
            if description.pop("format_version") > FORMAT_VERSION:
                raise CytosegError(f"{path} was saved by a newer release: upgrade napari-cytoseg to open it.")
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return description, {name.removesuffix(".npy"): _array(archive.read(name)) for name in names}
    except CytosegError:
        raise
    except OSError as error:
        raise CytosegError(f"Cannot read {path}: {error.strerror or error}.") from error
    except DAMAGE as error:
        raise damaged(path) from error
