"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class CytosegError(ValueError):
    """Bad input. The message is one sentence that names the cause, shown with no traceback."""


@contextmanager
def needing_extra(extra: str, action: str) -> Iterator[None]:
    """Around imports of what only one of the package's extras installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        how = f'in napari-cytoseg\'s folder, run pip install ".[{extra}]"'
        raise CytosegError(f"{action} needs {error.name}: {how}.") from error
