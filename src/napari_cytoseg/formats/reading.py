"""One sentence for whatever goes wrong while a file is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.progress import CancelledError


class AmbiguousError(CytosegError):
    """The file can be read in several ways, so the user must say which."""


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a decoder's failure into a `CytosegError`. `kind` is what was expected: "an image"."""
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
