"""Hotkeys. The modifier of commands is Ctrl, or ⌘ on a Mac."""

from collections.abc import Callable, Mapping
from typing import Any

from napari.utils.key_bindings import KeyCode, KeyMod
from qtpy.QtGui import QKeySequence

HIDE = "H"
# In a string, napari would take "Control" for the Control key on a Mac too.
UNDO = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ
APPROVE = KeyMod.CtrlCmd | KeyCode.Enter


def bind(owner: Any, actions: Mapping[Any, Callable[[], object]]) -> None:
    """On a viewer or a layer. The selected layer's keys come first."""
    for key, action in actions.items():
        owner.bind_key(key, lambda _, action=action: action(), overwrite=True)


def spelled(shortcut: str) -> str:
    """A shortcut such as "Ctrl+Z", as this system's menus write it."""
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)
