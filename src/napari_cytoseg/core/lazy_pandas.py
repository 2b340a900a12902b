"""pandas, imported on first use: it is slow to load, and outlining cells does not need it.

Quote its types in annotations. `importlib.util.LazyLoader` is not safe between threads in Python 3.11.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name.startswith("__"):  # Tools that look through every module would otherwise load it.
        raise AttributeError(name)
    return getattr(import_module("pandas"), name)
