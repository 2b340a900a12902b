"""Hotkeys. The modifier of commands is Ctrl, or ⌘ on a Mac."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import isgeneratorfunction
from typing import Any

from napari.utils.key_bindings import KeyCode, KeyMod
from qtpy.QtGui import QKeySequence

HIDE = "H"
# In a string, napari would take "Control" for the Control key on a Mac too.
UNDO = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ
APPROVE = KeyMod.CtrlCmd | KeyCode.Enter


Actions = Mapping[Any, Callable[[], object]]
"""By key. A generator runs to its `yield` at the press, and on from there at the release."""


def bind(owner: Any, actions: Actions) -> dict[Any, Any]:
    """On a viewer or a layer, whose keys come first while it is selected. Returns what each key did."""
    return {key: owner.bind_key(key, _handler(action), overwrite=True) for key, action in actions.items()}


def _handler(action: Callable[[], Any]) -> Callable[[Any], object]:
    def hold(_: object) -> Iterator[None]:
        yield from action()

    return hold if isgeneratorfunction(action) else lambda _: action()


@contextmanager
def bound(viewer: Any, actions: Actions) -> Iterator[None]:
    """Afterwards each key does what it did before, unless somebody has bound it since."""
    others = list(viewer.keymap.values())
    before = bind(viewer, actions)
    ours = [action for action in viewer.keymap.values() if action not in others]
    yield
    for key, action in before.items():
        if (present := viewer.bind_key(key, action, overwrite=True)) not in ours:
            viewer.bind_key(key, present, overwrite=True)


def spelled(shortcut: str) -> str:
    """A shortcut such as "Ctrl+Z", as this system's menus write it."""
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)
