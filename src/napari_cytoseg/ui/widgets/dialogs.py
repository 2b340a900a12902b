"""Asking the user for a path, or for a yes."""

from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

TABLES = "CSV (*.csv);;Excel (*.xlsx)"


def ask_open_path(parent: QWidget, title: str, kinds: str) -> Path | None:
    path, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(path) if path else None


def ask_save_path(parent: QWidget, title: str, name: str, kinds: str) -> Path | None:
    path, kind = QFileDialog.getSaveFileName(parent, title, name, kinds)
    if not path:
        return None
    chosen = Path(path)
    if chosen.suffix:
        return chosen
    # The dialog asked about overwriting only the name as typed.
    completed = chosen.with_suffix(kind[kind.rfind(".") : -1] or Path(name).suffix)
    return ask_save_path(parent, title, str(completed), kinds) if completed.exists() else completed


def ask_folder(parent: QWidget, title: str) -> Path | None:
    path = QFileDialog.getExistingDirectory(parent, title)
    return Path(path) if path else None


def ask_new_folder(parent: QWidget, title: str, name: str) -> Path | None:
    """A dialog for folders would refuse a name that does not exist yet."""
    path, _ = QFileDialog.getSaveFileName(
        parent, title, name, "", "", QFileDialog.Option.DontConfirmOverwrite
    )
    return Path(path) if path else None


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "Cytoseg", question, buttons.Yes | buttons.No, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(buttons.No)
    answer = box.exec()
    box.deleteLater()
    return answer == buttons.Yes
