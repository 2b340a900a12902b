"""One sentence for whatever goes wrong while a file is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import CancelledError

_CELLPOSE = "_seg.npy"


class AmbiguousError(CytosegError):
    """The file can be read in several ways, so the user must say which."""


class TurnedMaskError(AmbiguousError):
    """A mask fits its photograph both as that is stored and as it is shown."""


def refuse_pickles(path: Path) -> None:
    if path.name.lower().endswith(_CELLPOSE):
        raise CytosegError(
            f"{path} is a pickle, which could run any code, so it is never opened: "
            "in Cellpose, save the masks as PNG or TIFF, or the outlines as ImageJ ROIs."
        )


def explain_unused(folder: Path) -> None:
    """For a folder in which no mask was found."""
    for path in folder.rglob(f"*{_CELLPOSE}") if folder.is_dir() else ():
        refuse_pickles(path)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a decoder's failure into a `CytosegError`. `kind` is what was expected: "an image"."""
    refuse_pickles(path)
    try:
        yield
    except (CytosegError, CancelledError):
        raise
    # Decoders raise nearly every type of exception on damaged data.
    except Exception as error:
        if isinstance(error, MemoryError):
            cause = "there is not enough memory"
        elif isinstance(error, OSError) and error.filename and error.strerror:
            cause = error.strerror.lower()
        else:
            cause = f"it is damaged, cut short or not {kind}"
        raise CytosegError(f"Cannot read {path}: {cause}.") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in the errors of code that sees only its contents."""
    try:
        yield
    except CytosegError as error:
        if path.suffix and str(path) in str(error):
            raise
        raise type(error)(f"{path}: {error}") from error
